"""`dualgap bench`: runs the workloads, and writes the table, the JSON and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dualgap.benchmarks import contenders, limits, report, resources, summary
from dualgap.benchmarks.runner import Result, measure
from dualgap.benchmarks.targets import GROUPS
from dualgap.benchmarks.tasks import MODELS
from dualgap.benchmarks.workloads import workloads
from dualgap.problems.support import arguments
from dualgap.solvers.results import tables


def run_interfaces(
    families: Sequence[str], sets: Sequence[str], out: Path
) -> tuple[str, dict[str, Any]]:
    from dualgap.benchmarks.interfaces import HEADER, sweep

    table = "Interfaces, the worst lead first", sweep(families, sets), HEADER
    facts = report.machine()
    page = report.document([tables.html(*table)], facts)
    record = {"machine": facts, "interfaces": table[1]}
    where = report.write(out, record, page)
    return f"{tables.text(*table)}\n\n{where}", record


def run(
    folders: Sequence[Path], full: bool, models: Sequence[str], sets: Sequence[str],
    solvers: Sequence[str], time_limit: float | None, out: Path,
) -> tuple[str, dict[str, Any]]:  # fmt: skip
    """The summary as text, and everything that was measured."""
    for model in models:
        arguments.choice(
            "model or group", model, list(dict.fromkeys([*MODELS, *GROUPS, "resources"]))
        )
    chosen, notes = contenders.chosen(solvers)
    search = "search" in models or (full and not models)
    wanted = {*models, "classes"} if search else set(models)
    planned = [
        workload
        for workload in workloads(folders, full, sets)
        if not models
        or workload.group in wanted
        or (workload.task.model in wanted and workload.task.mode == "plain")
    ]
    with_resources = "resources" in models or not (models or sets or solvers)
    if not (planned or with_resources):
        raise ValueError("No workload matches those filters. Loosen them, or add --data or --full.")

    results: list[Result] = []
    facts = report.machine()
    limit = time_limit or (60 if full else 20 if folders else 4)
    with tqdm(planned, unit="workload", leave=False, disable=None) as bar:
        for workload in bar:
            bar.set_description(workload.name)
            try:
                results += measure(workload, chosen, limit, search)
            except ArithmeticError as error:
                notes.append(f"Skipped {workload.name}: {error}")
            report.write(out, {"machine": facts, "results": list(map(asdict, results))})  # so far
    checks = list(_resources(full)) if with_resources else []
    floors = list(limits.distances()) if with_resources and full else []
    shown = [
        ("Time to 1e-6", summary.lead_rows(results), summary.LEAD_HEADER),
        ("Targets", summary.target_rows(results), summary.TARGET_HEADER),
        ("Resources", checks, resources.HEADER),
        ("Against the machine's limits", floors, limits.HEADER),
    ]
    shown = [table for table in shown if table[1]]
    record = {
        "machine": facts,
        "missing": [entrant.name for entrant in contenders.CONTENDERS if not entrant.installed],
        "targets": summary.target_rows(results),
        "resources": checks,
        "limits": floors,
        "results": list(map(asdict, results)),
    }
    page = report.page(results, [tables.html(*table) for table in shown], facts)
    where = report.write(out, record, page)
    return "\n\n".join([*(tables.text(*table) for table in shown), *notes, where]), record


def _resources(full: bool) -> Iterator[list[str]]:
    yield from resources.start_up(full)
    yield from resources.memory(full)
    yield from resources.scaling(full)
    if full and find_spec("distributed"):
        from dualgap.benchmarks.cluster import past_memory

        yield from past_memory()
