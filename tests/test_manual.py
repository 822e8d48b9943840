"""The examples and the manual's code run, plots draw, and imports point one way."""

import ast
import json
import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import dualgap as dg
from dualgap.cli import main

from .samples import blobs

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.filterwarnings("ignore::dualgap.SolveWarning")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_draws_its_figures(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert list(tmp_path.glob("figures/*.png"))


PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.stem)
def test_python_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})


@pytest.mark.parametrize("make", [dg.SoftMarginSVM, dg.KernelSVM, dg.Logistic])
@pytest.mark.parametrize("features", [None, (0, 3)])
def test_boundary_projects_wide_data(make, features):
    X, y = blobs()
    ax = dg.plot.boundary(dg.solve(make(X, np.where(y > 0, "$a^$", "b"))), features=features)
    ax.figure.canvas.draw()
    assert "projected" in ax.get_title() and ax.get_xlabel() and ax.get_ylabel()
    assert "class b" in [text.get_text() for text in ax.get_legend().texts]
    assert dg.plot.losses(ax=ax) is ax
    matplotlib.pyplot.close(ax.figure)


def test_bench_writes_its_reports(tmp_path, capsys):
    filters = ["--sets", "breast", "--models", "logistic", "--solvers", "newton-cholesky"]
    assert main(["bench", *filters, "--out", str(tmp_path / "report")]) == 0
    [result] = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [entry["reached"] and entry["accuracy"] <= 1e-6 for entry in result["entries"]] == [
        True
    ] * 2
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")
    assert "newton-cholesky" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("layer", "allowed"), [("problems", {"problems"}), ("solvers", {"problems", "solvers"})]
)
def test_imports_point_one_way(layer, allowed):
    for path in (ROOT / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom | ast.Import):
                parts = getattr(node, "module", node.names[0].name).split(".")
                assert parts[0] != "dualgap" or (parts[1:2] and parts[1] in allowed), path
