"""Imports point one way, even those inside functions or only for type checkers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["problems", "solvers", "dualgap", "benchmarks"]


def modules():
    for layer in LAYERS:
        for path in (ROOT / layer).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            if layer != "dualgap" or parts[1] not in LAYERS:  # those are links
                parts = parts if layer == "dualgap" else ("dualgap", *parts)
                yield ".".join(parts).removesuffix(".__init__"), path


MODULES = dict(modules())


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


GRAPH = {name: set(imports(path)) & MODULES.keys() for name, path in MODULES.items()}


def level(name):
    part = [*name.split("."), ""][1]
    return LAYERS.index(part if part in LAYERS else "dualgap")


def test_there_is_no_import_cycle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES) > 100


def test_no_layer_imports_from_one_above_it():
    upward = {
        (name, other) for name in GRAPH for other in GRAPH[name] if level(other) > level(name)
    }
    assert {other for _, other in upward} == {
        "dualgap.benchmarks.suite",
        "dualgap.benchmarks.own_data",
    }
    assert all(name.startswith("dualgap.cli") for name, _ in upward)


@pytest.mark.parametrize("name", [name for name in GRAPH if ".certificate." in name])
def test_the_check_uses_nothing_of_the_repair(name):
    assert not [other for other in GRAPH[name] if ".repair." in other or other.endswith(".judge")]
