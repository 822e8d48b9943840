"""What each command does. Each returns its exit code, its text, and the same facts for --json."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dualgap as dg
from dualgap.cli import fitting, labels, reading, writing
from dualgap.cli.source import Source
from dualgap.solvers.multiclass import Split
from dualgap.solvers.results.ensemble import Ensemble
from dualgap.solvers.verify import verify as verify_model


class Report(NamedTuple):
    code: int
    text: str
    facts: dict[str, Any]


def _facts(model: Any) -> dict[str, Any]:
    worst = model.worst if isinstance(model, Ensemble) else model
    facts = {"status": model.status, "objective": model.objective, "gap": worst.certificate.gap}
    facts |= {"message": worst.message, "route": worst.route, "classes": model.classes.tolist()}
    if worst is model:
        facts |= {"certificate": asdict(model.certificate), "seconds": model.seconds}
        facts |= {"intercept": np.asarray(model.intercept).tolist(), "columns": model.feature_names}
        facts["coef"] = None if model.coef is None else model.coef.tolist()
    return facts


def _search_facts(search: dg.CrossValidation) -> dict[str, Any]:
    facts = {
        name: getattr(search, name) for name in ("status", "message", "score", "C", "C_one_se")
    }
    return facts | {"scores": search.scores.to_dict("records")}


def solve(arguments: Namespace) -> Report:
    writing.check_outputs([arguments.out, arguments.plot], inputs=[arguments.data])
    fitting.check_search(arguments)
    rows = reading.read_training(Source.of(arguments))
    X, encoding = fitting.encoded(arguments, rows)
    y = rows.y
    if arguments.plot:
        from dualgap import plot
    statement = fitting.stated(arguments, arguments.model, X, y, rows.weights, encoding)
    search = None if arguments.cv is None else fitting.cross_validated(arguments, statement, rows)
    model: Any = fitting.solved(arguments, statement) if search is None else search.solution
    if encoding.sparse:  # a sparse matrix carries no names
        model = replace(model, feature_names=tuple(encoding.names() or ()))
    if arguments.out:
        replace(model, encoding=encoding).save(arguments.out)
    if arguments.plot:
        plot.save(plot.boundary(model, X, y), arguments.plot)
    result, facts = model, _facts(model) | {"label": encoding.label}
    if search is not None:
        result, facts["cv"] = replace(search, solution=model), _search_facts(search)
    return Report(int(result.status != "optimal"), f"Label: {encoding.label}\n{result}", facts)


def compare(arguments: Namespace) -> Report:
    if arguments.data is None:
        from sklearn.datasets import load_wine

        X, y = load_wine(return_X_y=True)
        X, y, weights, encoding = X[y < 2], y[y < 2], None, None
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        lines = ["Wine data, classes 0 and 1, standardised."]
    else:
        rows = reading.read_training(Source.of(arguments))
        X, encoding = fitting.encoded(arguments, rows)
        y, weights = rows.y, rows.weights
        lines = [f"Label: {encoding.label}"]
    routes = None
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
        statement = fitting.stated(arguments, model, X, y, weights, encoding)
        for problem in statement.problems() if isinstance(statement, Split) else [statement]:
            try:
                comparison = dg.compare(problem, routes)
            except dg.InfeasibleError as error:
                if arguments.model:
                    raise
                lines.append(f"{problem!r}\n  {error}")
                continue
            lines.append(str(comparison))
            failed |= comparison.disagree
            table = [row._asdict() for row in comparison.rows]
            facts.append({"problem": repr(problem), "agree": comparison.agree, "routes": table})
    agree = all(fact["agree"] for fact in facts)
    text = "\n\n".join([*lines, dg.Comparison.legend])
    return Report(int(failed), text, {"agree": agree, "comparisons": facts})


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


def summary(arguments: Namespace) -> Report:
    model = dg.load(arguments.model)
    if getattr(model, "inference", None) is None:
        raise ValueError(f"{arguments.model} has no table. Fit one with --model logistic -C inf.")
    if model.inference.weights == "whole" and arguments.weights is None:
        raise ValueError(
            "Whole-number weights can mean two things. Pass --weights counts if a row stands for "
            "that many observations, or --weights sampling if it is one, weighted as in a survey."
        )
    classes = {str(label): label for label in model.classes.tolist()}
    reference = classes.get(arguments.reference, arguments.reference)
    table = model.summary(
        arguments.robust, arguments.level, weights=arguments.weights, reference=reference
    )
    fit = {name: getattr(model, name) for name in ("log_likelihood", "deviance", "aic")}
    footer = ", ".join(f"{name} {value:.8g}" for name, value in fit.items() if value is not None)
    terms = table.rename_axis([*table.index.names[:-1], "term"]).reset_index().to_dict("records")
    facts = {"status": model.status, "caption": table.attrs["caption"], "terms": terms} | fit
    text = table.to_string(float_format="{:.4g}".format)
    return Report(0, f"{model.title}: {model.status}\n{text}\n{footer}", facts)


def bench(arguments: Namespace) -> Report:
    from dualgap.benchmarks import suite

    if not all(path.is_dir() for path in arguments.data):
        return _bench_one_file(arguments)
    if arguments.C is not None or arguments.standardize or _has_file_options(arguments):
        raise ValueError("-C and the options for reading go with one file. Pass it as --data.")
    if arguments.interfaces:
        if arguments.data or arguments.full or arguments.solvers or arguments.time_limit:
            raise ValueError("--interfaces goes with --models, --sets and --out. Drop the rest.")
        return Report(0, *suite.run_interfaces(arguments.models, arguments.sets, arguments.out))
    return Report(0, *suite.run(
        arguments.data, arguments.full, arguments.models, arguments.sets,
        arguments.solvers, arguments.time_limit, arguments.out,
    ))  # fmt: skip


def _has_file_options(arguments: Namespace) -> bool:
    given, plain = vars(Source.of(arguments)), vars(Source(arguments.data))
    return any(value and value != plain[name] for name, value in given.items())


def _bench_one_file(arguments: Namespace) -> Report:
    from dualgap.benchmarks.own_data import benchmark

    if len(arguments.data) > 1 or arguments.full or arguments.interfaces or arguments.sets:
        raise ValueError(
            "A file is timed alone. Drop other --data, --full, --interfaces and --sets."
        )
    if arguments.weights:
        raise ValueError("Not every peer takes weights. Use --drop for that column.")
    [path] = arguments.data
    outputs = [Path(f"{arguments.out}.{kind}") for kind in ("json", "html")]
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    writing.check_outputs(outputs, inputs=[path])
    rows = reading.read_training(replace(Source.of(arguments), data=path))
    encoding = reading.standardized(rows) if arguments.standardize else rows.encoding
    given = {"C": arguments.C, "time_limit": arguments.time_limit}
    standings = benchmark(
        encoding.apply(rows.features), rows.y, arguments.models, solvers=arguments.solvers,
        name=path.name, out=arguments.out, **{k: v for k, v in given.items() if v is not None},
    )  # fmt: skip
    return Report(0, f"Label: {encoding.label}\n{standings}", standings.record())


COMMANDS: dict[str, Callable[[Namespace], Report]] = {
    command.__name__: command for command in (solve, compare, predict, verify, summary, bench)
}
