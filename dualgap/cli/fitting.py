"""From the command's options and a file's rows to a problem, and to its fit."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.cli import reading
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Make, Split
from dualgap.solvers.selection.chain import Limits
from dualgap.solvers.selection.cross_validation import search
from dualgap.solvers.selection.subjects import Subject, subject_of
from dualgap.solvers.solve import solve_quietly

_TAKES = {
    "logistic": ("C", "penalty"),
    "hard": (),
    "soft": ("C", "penalty"),
    "kernel": ("C", "kernel", "gamma", "degree", "coef0"),
}


def encoded(arguments: Namespace, rows: reading.Rows) -> tuple[Any, Encoding]:
    """X, and how the file became it."""
    if arguments.model == "logistic" and arguments.C == np.inf:
        # With no penalty, neither scaling nor coding changes the fit. These give a readable table.
        encoding = rows.encoding.with_references()
    else:
        encoding = reading.standardized(rows) if arguments.standardize else rows.encoding
    return encoding.apply(rows.features), encoding


def stated(
    arguments: Namespace,
    model: str,
    X: Any,
    y: Array,
    weights: Array | None,
    encoding: Encoding | None,
) -> dg.Problem | Split:
    """The problem or, for an SVM with many classes, its two-class problems."""
    given = {name: getattr(arguments, name) for names in _TAKES.values() for name in names}
    given = {name: value for name, value in given.items() if value is not None}
    if arguments.model and (unused := sorted(given.keys() - _TAKES[model])):
        raise ValueError(f"--model {model} does not take {', '.join(unused)}. Leave that out.")
    given["penalty"] = _penalty(arguments, encoding, X.shape[1])
    binary = len(set(y.tolist())) == 2
    kinds: dict[str, Make] = {
        "logistic": partial(dg.Logistic if binary else dg.Multinomial, C=1.0),
        "hard": dg.HardMarginSVM,
        "soft": dg.SoftMarginSVM,
        "kernel": dg.KernelSVM,
    }
    make = partial(kinds[model], **{name: given[name] for name in given.keys() & _TAKES[model]})
    if binary or model == "logistic":
        return make(X, y, sample_weight=weights)
    return Split.of(make, X, y, model == "kernel", weights)


def _penalty(arguments: Namespace, encoding: Encoding | None, width: int) -> dg.Penalty | None:
    if (arguments.penalty == "elasticnet") != (arguments.l1_ratio is not None):
        raise ValueError("--penalty elasticnet and --l1-ratio go together. Pass both, or neither.")
    match arguments.penalty:
        case "l1":
            return dg.L1()
        case "elasticnet":
            return dg.ElasticNet(arguments.l1_ratio)
        case "group" if encoding is not None and encoding.columns is not None:
            widths = [len(encoding.categories.get(name, [name])) for name in encoding.columns]
            return dg.GroupLasso(np.repeat(np.arange(len(widths)), widths))
        case "group":
            return dg.GroupLasso(np.arange(width))
    return None


def solved(arguments: Namespace, statement: dg.Problem | Split) -> dg.Solution | dg.Ensemble:
    options = {name: getattr(arguments, name) for name in ("solver", "form", "tol", "time_limit")}
    if isinstance(statement, Split):
        return statement.solve(**options)
    return solve_quietly(statement, **options)


def check_search(arguments: Namespace) -> None:
    if arguments.cv is None:
        if arguments.score is not None:
            raise ValueError("--score is for cross-validation. Add --cv, or leave it out.")
    elif arguments.model == "hard":
        raise ValueError("--cv chooses C, and --model hard has none. Use --model soft.")
    elif arguments.C is not None:
        raise ValueError("--cv chooses C. Leave out -C, or --cv.")
    elif arguments.solver not in ("auto", "native") or arguments.form is not None:
        raise ValueError("--cv chooses its own solver. Leave out --solver and --form.")


def cross_validated(
    arguments: Namespace, statement: dg.Problem | Split, rows: reading.Rows
) -> dg.CrossValidation:
    def restandardized(train: Array) -> Subject:
        """The columns' means and scales come from the fold's training rows alone."""
        features = rows.features.iloc if hasattr(rows.features, "iloc") else rows.features
        weights = None if rows.weights is None else rows.weights[train]
        encoding = reading.standardized(rows._replace(features=features[train], weights=weights))
        X = encoding.apply(rows.features)
        return subject_of(stated(arguments, arguments.model, X, rows.y, rows.weights, encoding))

    limits = Limits(arguments.tol, time_limit=arguments.time_limit)
    restate = restandardized if arguments.standardize else None
    subject = subject_of(statement)
    return search(subject, None, arguments.cv, arguments.score, None, limits, restate=restate)
