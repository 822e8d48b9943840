"""The files of a run: JSON, and one self-contained HTML page with its charts as inline SVG."""

import io
import json
import os
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.benchmarks import summary
from dualgap.benchmarks.referee import ACCURACY
from dualgap.benchmarks.runner import Result
from dualgap.solvers.results import tables
from dualgap.solvers.results.output import replacing

_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } caption { text-align: left; font-weight: 600 }
td, th { padding: 2px 14px 2px 0; border-bottom: 1px solid #ddd } svg { max-width: 100%; height: auto }
"""
_MARKERS = "s^vDP"
_LEAST_EXCESS = 1e-9  # that a chart shows
_LEAST_PROFILED = 5  # workloads; with fewer, the table says it all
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


def write(out: Path, record: dict[str, Any], page: str | None = None) -> str:
    """Write OUT.json and, given a page, OUT.html. Returns a sentence that says so."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(f"{out}.json") as file:
        file.write(json.dumps(tables.finite_or_none(record), indent=1).encode())
    if page is not None:
        with replacing(f"{out}.html") as file:
            file.write(page.encode())
    return f"Every figure is in {out}.html and {out}.json."


def _draw(axes: Any, name: str, *points: Any, **options: Any) -> None:
    """Each line of a chart has a colour of its own, and a marker too for the colour-blind."""
    from matplotlib import colormaps

    position = len(axes.lines)
    colours = colormaps["tab20"].colors
    colour = (colours[::2] + colours[1::2])[position % len(colours)]
    look = {"color": colour, "marker": _MARKERS[position % len(_MARKERS)]}
    if name == "dualgap":
        look = {"color": "black", "marker": "o", "linewidth": 2.5, "zorder": 5}
    axes.plot(*points, label=name.replace("$", r"\$"), **look, **options)


def _axes(title: str, across: str, up: str) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    axes = Figure((8.5, 3.8), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, xscale="log")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Any) -> str:
    low, high = np.log10(axes.get_xlim())
    if high - low < 2:  # only powers of ten are labelled
        axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    axes.figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    text = io.StringIO()
    axes.figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return "<svg" + text.getvalue().partition("<svg")[2]


def _accuracy_chart(result: Result) -> str:
    """A line that crosses the dotted one ends at the time in the table."""
    axes = _axes(result.name, "seconds", "objective above the optimum, relative")
    for entry in result.entries:
        points = [point for point in entry.curve if ACCURACY < point[1] < np.inf]
        points.sort(key=lambda point: -point[1])
        if entry.reached:
            points = [point for point in points if point[0] < entry.seconds]
            points.append((entry.seconds, max(entry.accuracy, _LEAST_EXCESS)))
        if points:
            _draw(axes, entry.contender, *zip(*points, strict=True))
    axes.axhline(ACCURACY, color="grey", linestyle=":")
    axes.set_yscale("log")
    return _svg(axes)


def _scaling_charts(results: Sequence[Result]) -> Iterator[str]:
    for model in ("logistic", "soft"):
        series = [
            r
            for r in results
            if r.model == model
            and r.group != "path"
            and re.fullmatch(r"gaussian-\d+x20", r.dataset)
        ]
        if len(series) < 2:
            continue
        axes = _axes(f"{model}, Gaussian data, 20 columns", "rows", "seconds to 1e-6")
        for name in dict.fromkeys(entry.contender for entry in series[0].entries):
            points = [
                (r.rows, e.seconds)
                for r in series
                for e in r.entries
                if e.contender == name and e.reached
            ]
            if len(points) > 1:
                _draw(axes, name, *zip(*sorted(points), strict=True))
        axes.set_yscale("log")
        yield _svg(axes)


def _profile_chart(results: Sequence[Result]) -> str:
    """Dolan and Moré's profile, each contender over the workloads that it entered."""
    axes = _axes(
        "Performance profile", "time over the fastest contender's", "share of its workloads"
    )
    ratios: dict[str, list[float]] = {}
    for result in results:
        entries = [entry for entry in result.entries if entry.role in ("ours", "peer")]
        if len(entries) < 2:
            continue
        best = min((entry.seconds for entry in entries if entry.reached), default=np.inf)
        for entry in entries:
            ratios.setdefault(entry.contender, []).append(
                entry.seconds / best if entry.reached else np.inf
            )
    grid = np.geomspace(1, 100, 200)
    for name, found in ratios.items():
        shares = (np.array(found) <= grid[:, None]).mean(axis=1)
        _draw(axes, name, grid, shares, drawstyle="steps-post", markevery=25)
    return _svg(axes)


def page(results: Sequence[Result], summaries: list[str], machine: dict[str, Any]) -> str:
    charts = find_spec("matplotlib") is not None
    parts = [
        "<h1>dualgap benchmark</h1><p>Median time to a model within 1e-6 of the certified optimum."
        " A contender marked “over” was stopped, or ran out of settings, short of that.</p>",
        *summaries,
    ]
    if not results:
        return document(parts, machine)
    if charts:
        if sum(bool(summary.leads(result)) for result in results) >= _LEAST_PROFILED:
            caveat = "<p>A contender that was stopped counts as never finishing.</p>"
            parts += ["<h2>Performance profile</h2>", caveat, _profile_chart(results)]
        if scaling := list(_scaling_charts(results)):
            parts += ["<h2>Scaling in n</h2>", *scaling]
    else:
        parts.append('<p>Charts need matplotlib: <code>pip install ".[bench]"</code>.</p>')
    parts.append("<h2>Time to accuracy</h2>")
    for result in results:
        baselines = any(entry.role == "baseline" for entry in result.entries)
        opened = " open" if baselines or len(results) < _LEAST_PROFILED else ""
        parts.append(f"<details{opened}><summary>{escape(result.name)}</summary>")
        if (
            charts
            and not result.model.endswith("predict")
            and any(entry.curve for entry in result.entries)
        ):
            parts.append(_accuracy_chart(result))
        parts += [tables.html("", summary.entry_rows(result), summary.ENTRY_HEADER), "</details>"]
    return document(parts, machine)


def document(parts: Sequence[str], machine: dict[str, Any]) -> str:
    parts = [*parts, tables.html("Machine", [[key, str(value)] for key, value in machine.items()])]
    head = f'<meta charset="utf-8"><title>dualgap benchmark</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'
