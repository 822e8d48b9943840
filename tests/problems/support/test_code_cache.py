"""Compiled code is reused when it is current, and a bad cache costs only a compilation."""

import importlib
import os
import sys

import numba
import pytest

from dualgap.problems.support import code_cache

HEADER = "from dualgap.problems.support.jit import compiled, strict\n"
SOURCES = {
    "constants": "STEP = 1\n",
    "inner": "from toy.constants import STEP\n@compiled\ndef f(x): return x + STEP\n",
    "outer": "from toy import inner\n@compiled\ndef f(x): return 2 * inner.f(x)\n",
    "apart": "@strict\ndef f(x): return (x + 1e20) - 1e20\n",
}


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]
    code_cache._stamp.cache_clear()
    code_cache._read.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(HEADER + source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield tmp_path
    monkeypatch.undo()
    numba.config.reload_config()
    forget()


def run(module):
    """f(1.0) as a new process would find it, and whether it came from the cache."""
    forget()
    function = importlib.import_module(f"toy.{module}").f
    return function(1.0), bool(function.stats.cache_hits)


def test_an_edit_recompiles_what_imports_it_and_no_more(package):
    assert [run("outer"), run("apart"), run("outer")] == [(4, False), (0, False), (4, True)]
    (package / "toy/constants.py").write_text("STEP = 2\n")
    assert [run("outer"), run("apart")] == [(6, False), (0, True)]
    assert len(list(package.rglob("*.nbc"))) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:900] + bytes([b[900] ^ 1]) + b[901:]]
)
def test_a_damaged_file_is_replaced(package, damage):
    run("inner")
    (path,) = package.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [run("inner"), run("inner")] == [(2, False), (2, True)]


def test_a_cache_that_cannot_be_written_is_still_read(package, monkeypatch):
    run("inner")

    def refuse(*paths):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert [run("inner"), run("apart"), run("apart")] == [(2, True), (0, False), (0, False)]
    assert len(list((package / "cache/dualgap").iterdir())) == 1
