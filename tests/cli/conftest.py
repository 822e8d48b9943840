import json
import shlex
from pathlib import Path

import pytest

from dualgap.cli import main
from tests.cli.loans import CSV


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs a command beside data.csv, and gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(CSV)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def facts(run):
    """The JSON of a command that must succeed."""

    def command(line):
        code, output, errors = run(f"{line} --json")
        assert code == 0, errors
        return json.loads(output)

    return command


@pytest.fixture
def refusal(run):
    """The one-line message of a command that must be refused."""

    def command(line):
        code, _, errors = run(line)
        assert code == 2 and errors.count("\n") == 1, errors
        return errors

    return command
