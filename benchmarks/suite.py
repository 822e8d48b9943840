"""`dualgap bench`: runs the workloads, and writes the table, the JSON and the report."""

import json
import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dualgap.benchmarks import report, resources, summary
from dualgap.benchmarks.contenders import CONTENDERS
from dualgap.benchmarks.runner import Result, measure
from dualgap.benchmarks.targets import GROUPS
from dualgap.benchmarks.tasks import MODELS
from dualgap.benchmarks.workloads import workloads
from dualgap.problems import inputs
from dualgap.solvers import tables

_PACKAGES = (
    "dualgap numpy scipy numba cvxpy osqp clarabel scikit-learn scikit-learn-intelex glum rehline "
    "dask dask-glm"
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


def _write(out: Path, record: dict[str, Any], page: str) -> tuple[str, dict[str, Any]]:
    """Says where the files are, and returns the record as JSON can hold it."""
    record = tables.finite_or_none(record)
    as_json, as_html = Path(f"{out}.json"), Path(f"{out}.html")
    as_json.write_text(json.dumps(record, indent=1), encoding="utf-8")
    as_html.write_text(page, encoding="utf-8")
    return f"Every figure is in {as_html} and {as_json}.", record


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
        inputs.choice("model or group", model, list(dict.fromkeys([*MODELS, *GROUPS])))
    for part in solvers:
        if not any(part.lower() in contender.name.lower() for contender in CONTENDERS):
            inputs.choice("solver", part, [contender.name for contender in CONTENDERS])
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
        if not models or wanted & {workload.task.model, workload.group}
    ]
    if not planned:
        raise ValueError("No workload matches those filters. Loosen them, or add --data or --full.")
    out.parent.mkdir(parents=True, exist_ok=True)

    results: list[Result] = []
    notes = []
    limit = time_limit or (60 if full else 20 if folders else 4)
    with tqdm(planned, unit="workload", leave=False, disable=None) as bar:
        for workload in bar:
            bar.set_description(workload.name)
            try:
                results += measure(workload, chosen, limit, search)
            except ArithmeticError as error:
                notes.append(f"Skipped {workload.name}: {error}")
    checks: list[list[str]] = []
    if not (models or sets or solvers):
        checks = [*resources.start_up(full), *resources.memory(full), *resources.scaling(full)]

    facts = machine()
    record = {
        "machine": facts,
        "missing": missing,
        "targets": summary.target_rows(results),
        "resources": checks,
        "results": [asdict(result) for result in results],
    }
    where, record = _write(out, record, report.page(results, checks, facts))
    if missing:
        notes.append(
            f'Not installed: {", ".join(missing)}. In the checkout: pip install ".[bench]"'
        )
    sections = [
        tables.text("Time to 1e-6", summary.lead_rows(results), summary.LEAD_HEADER),
        tables.text("Targets", summary.target_rows(results), summary.TARGET_HEADER),
        tables.text("Resources", checks, resources.HEADER) if checks else "",
        *notes,
        where,
    ]
    return "\n\n".join(filter(None, sections)), record
