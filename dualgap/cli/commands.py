"""What each command does. Each returns its exit code, its text, and the same facts for --json."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dualgap as dg
from dualgap.cli import labels, reading, writing
from dualgap.cli.source import Source
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Make, Split
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.solve import solve_quietly
from dualgap.solvers.verify import verify as verify_model


class Report(NamedTuple):
    code: int
    text: str
    facts: dict[str, Any]


def _training(arguments: Namespace) -> tuple[Any, Array, Array | None, Encoding]:
    """X, y, the weights, and how the file became them."""
    rows = reading.read_training(Source.of(arguments))
    encoding = reading.standardized(rows) if arguments.standardize else rows.encoding
    return encoding.apply(rows.features), rows.y, rows.weights, encoding


def _maker(arguments: Namespace, model: str, classes: int) -> Make:
    options = {
        name: getattr(arguments, name) for name in ("kernel", "gamma", "degree", "coef0", "C")
    }
    options = {name: value for name, value in options.items() if value is not None}
    takes = {"kernel": options.keys(), "hard": set()}.get(model, {"C"})
    if arguments.model and (unused := sorted(options.keys() - takes)):
        raise ValueError(f"--model {model} does not take {', '.join(unused)}. Leave that out.")
    kinds: dict[str, Make] = {
        "logistic": partial(dg.Logistic if classes == 2 else dg.Multinomial, C=1.0),
        "hard": dg.HardMarginSVM, "soft": dg.SoftMarginSVM, "kernel": dg.KernelSVM,
    }  # fmt: skip
    return partial(kinds[model], **{name: options[name] for name in options.keys() & takes})


def _facts(model: Any) -> dict[str, Any]:
    worst = model.worst if isinstance(model, Ensemble) else model
    facts = {"status": model.status, "objective": model.objective, "gap": worst.certificate.gap}
    facts |= {"message": worst.message, "route": worst.route, "classes": model.classes.tolist()}
    if worst is model:
        facts |= {"certificate": asdict(model.certificate), "seconds": model.seconds}
        facts |= {"intercept": np.asarray(model.intercept).tolist(), "columns": model.feature_names}
        facts["coef"] = None if model.coef is None else model.coef.tolist()
    return facts


def solve(arguments: Namespace) -> Report:
    writing.check_outputs([arguments.out, arguments.plot], inputs=[arguments.data])
    X, y, weights, encoding = _training(arguments)
    classes = len(set(y.tolist()))
    if arguments.plot:
        from dualgap import plot

        if classes > 2:
            raise ValueError(f"--plot draws two classes, and {encoding.label!r} has {classes}.")
    make = _maker(arguments, arguments.model, classes)
    options = {name: getattr(arguments, name) for name in ("solver", "form", "tol", "time_limit")}
    model: Any
    if classes > 2 and arguments.model != "logistic":
        model = Split.of(make, X, y, arguments.model == "kernel", weights).solve(**options)
    else:
        model = solve_quietly(make(X, y, sample_weight=weights), **options)
    if encoding.sparse:  # a sparse matrix carries no names
        model = replace(model, feature_names=tuple(encoding.names() or ()))
    if arguments.out:
        replace(model, encoding=encoding).save(arguments.out)
    if arguments.plot:
        plot.save(plot.boundary(model, X, y), arguments.plot)
    text = f"Label: {encoding.label}\n{model}"
    return Report(int(model.status != "optimal"), text, _facts(model) | {"label": encoding.label})


def compare(arguments: Namespace) -> Report:
    if arguments.data is None:
        from sklearn.datasets import load_wine

        X, y = load_wine(return_X_y=True)
        X, y, weights = X[y < 2], y[y < 2], None
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        lines = ["Wine data, classes 0 and 1, standardised."]
    else:
        X, y, weights, encoding = _training(arguments)
        lines = [f"Label: {encoding.label}"]
    classes, routes = len(set(y.tolist())), None
    if arguments.solver != "auto":
        forms = [arguments.form] if arguments.form else ["primal", "dual"]
        own = arguments.solver in ("native", "gd", "sgd", "accelerated")
        routes = (
            [arguments.solver, "clarabel"]
            if own
            else [f"{arguments.solver}:{form}" for form in forms]
        )
        routes = list(dict.fromkeys([*routes, "native"]))
    facts, failed = [], False
    for model in [arguments.model] if arguments.model else ["logistic", "hard", "soft", "kernel"]:
        make = _maker(arguments, model, classes)
        if classes > 2 and model != "logistic":
            problems = Split.of(make, X, y, model == "kernel", weights).problems()
        else:
            problems = [make(X, y, sample_weight=weights)]
        for problem in problems:
            try:
                comparison = dg.compare(problem, routes)
            except dg.InfeasibleError as error:
                if arguments.model:
                    raise
                lines.append(f"{problem!r}\n  {error}")
                continue
            lines.append(str(comparison))
            failed |= comparison.disagree
            rows = [row._asdict() for row in comparison.rows]
            facts.append({"problem": repr(problem), "agree": comparison.agree, "routes": rows})
    agree = all(fact["agree"] for fact in facts)
    return Report(int(failed), "\n\n".join(lines), {"agree": agree, "comparisons": facts})


def _model_and_rows(arguments: Namespace, weighted: bool) -> tuple[Any, Any, reading.Rows]:
    """A model that takes X as it is, that X, and the rest of the file."""
    model = dg.load(arguments.model)
    rows = reading.read_new(Source.of(arguments), model, weighted)
    X = rows.encoding.apply(rows.features)
    return replace(model, encoding=None, feature_names=None), X, rows


def predict(arguments: Namespace) -> Report:
    writing.check_outputs([arguments.out], inputs=[arguments.data, arguments.model])
    model, X, rows = _model_and_rows(arguments, weighted=False)
    values = model.decision_function(X)
    predicted = model.labels_of(values)
    columns = {"label": predicted}
    if getattr(model, "predict_proba", None):
        for name, chances in zip(model.classes.tolist(), model.predict_proba(X).T, strict=True):
            columns[f"p({name})"] = chances
    elif values.ndim == 1:
        columns["decision"] = values
    facts: dict[str, Any] = {"rows": len(predicted)}
    scored = rows.y is not None and model.classes is not None
    if scored and (right := labels.count_right(rows.y, predicted, model.classes)) is not None:
        facts["accuracy"] = accuracy = right / len(predicted)
        print(f"Accuracy: {accuracy:.2%} ({right:,} of {len(predicted):,})", file=sys.stderr)
    if arguments.out or not arguments.json:
        kept = {f"{name} (input)" if name in columns else name: c for name, c in rows.kept.items()}
        writing.write_csv(kept | columns, arguments.out)
    if arguments.json:
        facts["labels"] = predicted.tolist()
        if rows.kept:
            facts["kept"] = {name: cells.tolist() for name, cells in rows.kept.items()}
    return Report(0, "", facts)


def verify(arguments: Namespace) -> Report:
    model, X, rows = _model_and_rows(arguments, weighted=True)
    y = rows.y
    if y is None:
        raise ValueError(
            f"Every row needs its label, in {rows.encoding.label or 'the last column'!r}. Pass "
            "--label if it is elsewhere."
        )
    if rows.encoding.weights and rows.weights is None:
        raise ValueError(
            f"The model was fitted with the weights in {rows.encoding.weights!r}. Add that column, "
            "or pass --weights if it has another name."
        )
    if model.classes is not None and ((codes := labels.among(y, model.classes)) >= 0).all():
        y = model.classes[codes]
    found = verify_model(model, X, np.asarray(y), rows.weights)
    facts = {"optimal": found.optimal, "gap": found.gap, "objective": found.objective}
    return Report(int(not found.optimal), found.message, facts)


def bench(arguments: Namespace) -> Report:
    from dualgap.benchmarks import suite

    if arguments.interfaces:
        if arguments.data or arguments.full or arguments.solvers or arguments.time_limit:
            raise ValueError("--interfaces goes with --models, --sets and --out. Drop the rest.")
        return Report(0, *suite.run_interfaces(arguments.models, arguments.sets, arguments.out))
    return Report(0, *suite.run(
        arguments.data, arguments.full, arguments.models, arguments.sets,
        arguments.solvers, arguments.time_limit, arguments.out,
    ))  # fmt: skip


COMMANDS: dict[str, Callable[[Namespace], Report]] = {
    command.__name__: command for command in (solve, compare, predict, verify, bench)
}
