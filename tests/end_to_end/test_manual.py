"""The examples and the manual's code run."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from dualgap.cli import main
from tests.samples import blobs

matplotlib.use("Agg")
ROOT = Path(__file__).parents[2]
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
    X, y = blobs(30, 40, shift=2.0)  # a small stand-in for the public table that one page reads
    names = ",".join([*(f"g{j}" for j in range(40)), "label"])
    np.savetxt("leukemia.csv", np.c_[X, y > 0], delimiter=",", header=names, comments="")
    scope = {"__name__": "__main__"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), scope)


def blocks(kind, pages):
    text = "".join(page.read_text("utf-8") for page in pages)
    return re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL)


def test_the_readme_shows_real_output(capsys):
    def words(text):  # times and the last digits vary between machines
        return re.findall(r"\b(?:[A-Za-z_]{3,}|0\.[1-9]\b)", text)

    code, [shown] = blocks("python", [ROOT / "README.md"])[0], blocks("text", [ROOT / "README.md"])
    exec(code, {})
    assert words(capsys.readouterr().out) == words(shown)


def test_commands_in_the_manual_run(tmp_path, monkeypatch):
    """Benchmarks are cut to one workload. Installs are left to .ci/run, but must name real extras."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    monkeypatch.chdir(tmp_path)
    Path("DIR").mkdir()
    X, y = blobs(60, 2)
    np.savetxt("loans.csv", np.c_[X, y], delimiter=",", header="pay,debt,lost", comments="")
    narrow = ["--sets", "breast", "--models", "logistic", "--solvers", "newton-cholesky"]
    script = "".join(blocks("sh", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]))
    for line in re.split(r"\n|&&", script.strip()):
        program, *arguments = shlex.split(line, comments=True)
        if program == "dualgap":
            if "--interfaces" in line:
                arguments += ["--sets", "100 rows, array", "--models", "storage"]
            elif arguments[0] == "bench":
                arguments += narrow[2:] if "loans.csv" in line else narrow
            assert main(arguments) == 0, line
        else:
            assert program in ("pip", "pytest") and {*re.findall(r"\[(\w+)\]", line)} <= {*extras}
