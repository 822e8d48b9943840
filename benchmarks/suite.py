"""`dualgap bench`: runs the workloads, and writes the table, the JSON and the report."""

import json
import os
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dualgap.benchmarks import limits, report, resources, summary
from dualgap.benchmarks.contenders import CONTENDERS
from dualgap.benchmarks.runner import Result, measure
from dualgap.benchmarks.targets import GROUPS
from dualgap.benchmarks.tasks import MODELS
from dualgap.benchmarks.workloads import workloads
from dualgap.problems.support import arguments
from dualgap.solvers.results import tables

_PACKAGES = (
    "dualgap numpy scipy numba cvxpy osqp clarabel scikit-learn scikit-learn-intelex glum rehline "
    "dask dask-glm liblinear-multicore adelie skglm celer"
)


def machine() -> dict[str, Any]:
    processor = platform.processor()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    facts = {"processor": processor, "cores": os.cpu_count(), "system": platform.system()}
    facts["python"] = platform.python_version()
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return facts


def _write_json(out: Path, record: dict[str, Any]) -> dict[str, Any]:
    """Returns the record as JSON can hold it."""
    plain: dict[str, Any] = tables.finite_or_none(record)
    Path(f"{out}.json").write_text(json.dumps(plain, indent=1), encoding="utf-8")
    return plain


def _write(out: Path, record: dict[str, Any], page: str) -> tuple[str, dict[str, Any]]:
    Path(f"{out}.html").write_text(page, encoding="utf-8")
    return f"Every figure is in {out}.html and {out}.json.", _write_json(out, record)


def run_interfaces(
    families: Sequence[str], sets: Sequence[str], out: Path
) -> tuple[str, dict[str, Any]]:
    from dualgap.benchmarks.interfaces import HEADER, sweep

    out.parent.mkdir(parents=True, exist_ok=True)
    table, facts = ("Interfaces, the worst lead first", sweep(families, sets), HEADER), machine()
    page = report.document([tables.html(*table)], facts)
    where, record = _write(out, {"machine": facts, "interfaces": table[1]}, page)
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
    for part in solvers:
        if not any(part.lower() in contender.name.lower() for contender in CONTENDERS):
            arguments.choice("solver", part, [contender.name for contender in CONTENDERS])
    chosen = [
        contender
        for contender in CONTENDERS
        if contender.role in ("ours", "yardstick") or not solvers
        or any(part.lower() in contender.name.lower() for part in solvers)
    ]  # fmt: skip
    missing = [contender.name for contender in chosen if not contender.installed]
    chosen = [contender for contender in chosen if contender.installed]
    search = "search" in models or (full and not models)
    wanted = {*models, *["classes"] * search}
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
    out.parent.mkdir(parents=True, exist_ok=True)

    results: list[Result] = []
    notes, facts = [], machine()
    limit = time_limit or (60 if full else 20 if folders else 4)
    with tqdm(planned, unit="workload", leave=False, disable=None) as bar:
        for workload in bar:
            bar.set_description(workload.name)
            try:
                results += measure(workload, chosen, limit, search)
            except ArithmeticError as error:
                notes.append(f"Skipped {workload.name}: {error}")
            _write_json(out, {"machine": facts, "results": list(map(asdict, results))})  # so far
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
        "missing": missing,
        "targets": summary.target_rows(results),
        "resources": checks,
        "limits": floors,
        "results": list(map(asdict, results)),
    }
    page = report.page(results, [tables.html(*table) for table in shown], facts)
    where, record = _write(out, record, page)
    if missing:
        notes.append(
            f'Not installed: {", ".join(missing)}. In the checkout, pip install ".[bench]" brings '
            "all but adelie and R's glmnet."
        )
    return "\n\n".join([*(tables.text(*table) for table in shown), *notes, where]), record


def _resources(full: bool) -> Iterator[list[str]]:
    yield from resources.start_up(full)
    yield from resources.memory(full)
    yield from resources.scaling(full)
    if full and find_spec("distributed"):
        from dualgap.benchmarks.cluster import past_memory

        yield from past_memory()
