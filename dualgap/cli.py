"""The `dualgap` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import dualgap as dg


def _compare(arguments: argparse.Namespace) -> int:
    from sklearn.datasets import load_wine

    X, y = load_wine(return_X_y=True)
    X, y = X[y < 2], y[y < 2]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    print("Wine data, classes 0 and 1, standardised.")
    agree = True
    for problem in (
        dg.Logistic(X, y, C=1.0),
        dg.HardMarginSVM(X, y),
        dg.SoftMarginSVM(X, y),
        dg.KernelSVM(X, y),
    ):
        comparison = dg.compare(problem)
        print(f"\n{comparison}", flush=True)
        agree &= comparison.agree
    return 0 if agree else 1


def _bench(arguments: argparse.Namespace) -> int:
    from dualgap.benchmarks.suite import run

    text, record = run(
        arguments.data, arguments.full, arguments.models, arguments.sets,
        arguments.solvers, arguments.time_limit, arguments.out,
    )  # fmt: skip
    print(json.dumps(record) if arguments.json else text)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dualgap", description=dg.__doc__)
    parser.add_argument("--version", action="version", version=dg.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    compare = commands.add_parser("compare", help="solve by several routes and cross-check them")
    compare.set_defaults(action=_compare)

    bench = commands.add_parser("bench", help="time dualgap beside its peers")
    bench.set_defaults(action=_bench)
    add = bench.add_argument
    add(
        "--data", type=Path, action="append", default=[], metavar="DIR", help="add a folder's files"
    )
    add("--full", action="store_true", help="add the large workloads")
    add("--models", nargs="+", default=[], help="only these models or groups, such as soft or text")
    add("--sets", nargs="+", default=[], help="only data sets whose names contain one of these")
    add("--solvers", nargs="+", default=[], help="only rivals whose names contain one of these")
    add("--time-limit", type=float, metavar="SECONDS", help="the longest that one fit may take")
    add("--out", type=Path, default=Path("dualgap-bench"), help="write OUT.json and OUT.html")
    add("--json", action="store_true", help="print JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except (ValueError, TypeError, OSError) as error:
        print(f"dualgap: {error}", file=sys.stderr)
        return 2
