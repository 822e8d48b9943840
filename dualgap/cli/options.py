"""The command's options and help."""

import argparse
from functools import partial
from pathlib import Path
from typing import NoReturn

import dualgap as dg

_EXIT_CODES = """exit codes:
  0  success
  1  the answer is not optimal, the routes disagree, or the model fails verification
  2  bad arguments or input
  3  no model exists, as for a hard margin on overlapping classes"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else float(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _add_file_options(parser: argparse.ArgumentParser, training: bool) -> None:
    add = parser.add_argument_group(
        "reading DATA (CSV, TSV, Parquet or LIBSVM; .gz, .bz2, .xz; - for standard input)"
    ).add_argument
    add_columns = partial(add, action="append", default=[], metavar="COL")
    add("--label", metavar="COL", help="the label's column (default: the last)")
    add_columns("--drop", help="leave a column out")
    add("--sep", help="the field separator, or ' ' for any run of spaces (default: detected)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--skip-rows", type=_count, default=0, metavar="N", help="lines above the header")
    add("--encoding", default="utf-8", help="the text encoding (default: UTF-8)")
    add("--index-base", type=int, choices=[0, 1], help="the index of a LIBSVM file's first column")
    if training:
        add("--weights", metavar="COL", help="the column of each row's weight")
        add_columns("--categorical", help="take a column's values as levels, or as classes")
        add_columns("--numeric", help="take a column's values as numbers")
        add("--standardize", action="store_true", help="scale columns, and centre dense ones")


def _add_problem_options(parser: argparse.ArgumentParser, required: bool) -> None:
    add = parser.add_argument_group("the problem").add_argument
    add("--model", choices=["logistic", "hard", "soft", "kernel"], required=required)
    add("-C", type=float, help="the weight of the loss (default: 1); inf drops the penalty")
    add(
        "--penalty",
        choices=["l2", "l1", "elasticnet", "group"],
        help="of a logistic or soft model (default: l2); group keeps or drops whole columns of DATA",
    )
    add("--l1-ratio", type=float, metavar="SHARE", help="of l1 in --penalty elasticnet")
    add("--kernel", help="rbf (default), linear, poly, laplacian or sigmoid")
    add("--gamma", type=_gamma, help="a number, scale (default) or auto")
    add("--degree", type=int, help="of a poly kernel (default: 3)")
    add("--coef0", type=float, help="of a poly or sigmoid kernel (default: 0)")
    add("--solver", default="auto", help="auto, native, gd, sgd, accelerated, osqp, clarabel, ...")
    add("--form", choices=["primal", "dual"], help="what CVXPY compiles")
    _add_file_options(parser, training=True)


def build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="dualgap", description=dg.__doc__, epilog=_EXIT_CODES, formatter_class=layout
    )
    parser.add_argument("--version", action="version", version=dg.__version__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(name: str, about: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=about, description=about, epilog=_EXIT_CODES, formatter_class=layout
        )
        sub.add_argument("--json", action="store_true", help="print JSON")
        return sub

    solve = command("solve", "fit a model to a file, and certify it")
    solve.add_argument("data", type=Path, metavar="DATA")
    solve.add_argument("--tol", type=float, default=1e-6, help="the relative gap (default: 1e-6)")
    solve.add_argument("--time-limit", type=float, metavar="SECONDS")
    solve.add_argument("--out", type=Path, metavar="MODEL", help="save the model")
    solve.add_argument("--plot", type=Path, metavar="FILE", help="draw the boundary")
    solve.add_argument(
        "--cv",
        type=_count,
        nargs="?",
        const=5,
        metavar="FOLDS",
        help="choose C by cross-validation (default: 5 folds)",
    )
    solve.add_argument("--score", help="for --cv: log_loss, accuracy, roc_auc, ...")
    _add_problem_options(solve, required=True)

    compare = command("compare", "solve by several routes, and cross-check them")
    compare.add_argument(
        "data", type=Path, nargs="?", metavar="DATA", help="default: bundled wine data"
    )
    _add_problem_options(compare, required=False)

    predict = command("predict", "write a saved model's predictions as CSV")
    verify = command("verify", "recompute a saved model's certificate on its training data")
    for sub in (predict, verify):
        sub.add_argument("model", type=Path, metavar="MODEL")
        sub.add_argument("data", type=Path, metavar="DATA")
        _add_file_options(sub, training=False)
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COL", help="copy a column, such as an id"
    )
    verify.add_argument("--weights", metavar="COL", help="default: the column used in training")

    add = command("summary", "print a saved logistic model's coefficients and errors").add_argument
    add("model", type=Path, metavar="MODEL")
    add("--weights", choices=["counts", "sampling"], help="what the fit's weights mean")
    add("--robust", action=argparse.BooleanOptionalAction, help="sandwich, or classical, errors")
    add("--level", type=float, default=0.95, help="the intervals' coverage (default: 0.95)")
    add("--reference", metavar="CLASS", help="of many classes, the baseline (default: the first)")

    bench = command("bench", "time dualgap beside its peers")
    add = bench.add_argument
    about = "time this one file alone, or add a folder's files to the suite"
    add("--data", type=Path, action="append", default=[], metavar="DATA", help=about)
    add("-C", type=float, help="for one file: the weight of the loss (default: 1)")
    add("--full", action="store_true", help="add the large workloads")
    add("--interfaces", action="store_true", help="time every public call and command instead")
    add("--models", nargs="+", default=[], help="only these models or groups, such as soft or text")
    add("--sets", nargs="+", default=[], help="only data sets whose names contain one of these")
    add("--solvers", nargs="+", default=[], help="only rivals whose names contain one of these")
    add("--time-limit", type=float, metavar="SECONDS", help="the longest that one fit may take")
    add("--out", type=Path, default=Path("dualgap-bench"), help="write OUT.json and OUT.html")
    _add_file_options(bench, training=True)
    return parser
