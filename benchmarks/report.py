"""One self-contained HTML page, with its charts as inline SVG."""

import io
import re
from collections.abc import Iterator, Sequence
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np

from dualgap.benchmarks import summary
from dualgap.benchmarks.contenders import CONTENDERS
from dualgap.benchmarks.referee import ACCURACY
from dualgap.benchmarks.runner import Result
from dualgap.solvers.results import tables

_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } caption { text-align: left; font-weight: 600 }
td, th { padding: 2px 14px 2px 0; border-bottom: 1px solid #ddd } svg { max-width: 100%; height: auto }
"""
# Okabe and Ito's colours, which colour-blind readers can tell apart; markers tell the rest.
_COLOURS = ["#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#888888"]
_MARKERS = "s^vDP"


def _look(name: str) -> dict[str, Any]:
    if name == "dualgap":
        return {"label": name, "color": "black", "marker": "o", "linewidth": 2.5, "zorder": 5}
    position = [contender.name for contender in CONTENDERS].index(name)
    return {"label": name, "color": _COLOURS[position % 7], "marker": _MARKERS[position % 5]}


def _axes(title: str, across: str, up: str) -> Any:
    from matplotlib.figure import Figure

    axes = Figure((8.5, 3.8), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, xscale="log")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Any) -> str:
    axes.figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    text = io.StringIO()
    axes.figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return "<svg" + text.getvalue().partition("<svg")[2]


def _accuracy_chart(result: Result) -> str:
    axes = _axes(result.name, "seconds", "objective above the optimum, relative")
    for entry in result.entries:
        points = [(t, max(excess, 1e-9)) for t, excess in entry.curve if np.isfinite(excess)]
        if points:
            axes.plot(
                *zip(*sorted(points, key=lambda p: -p[1]), strict=True), **_look(entry.contender)
            )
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
                axes.plot(*zip(*sorted(points), strict=True), **_look(name))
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
        axes.plot(grid, shares, drawstyle="steps-post", markevery=25, **_look(name))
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
        parts += ["<h2>Performance profile</h2>", _profile_chart(results)]
        parts += ["<h2>Scaling in n</h2>", *_scaling_charts(results)]
    else:
        parts.append('<p>Charts need matplotlib: <code>pip install ".[bench]"</code>.</p>')
    parts.append("<h2>Time to accuracy</h2>")
    for result in results:
        opened = " open" * any(entry.role == "baseline" for entry in result.entries)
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
