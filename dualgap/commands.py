"""What each command does. Each returns its exit code, its text, and the same facts for --json."""

import re
import sys
from argparse import Namespace
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dualgap as dg
from dualgap import files
from dualgap.problems.data.encoding import Encoding
from dualgap.problems.support.arrays import Array
from dualgap.solvers.multiclass import Ensemble, Make, Split
from dualgap.solvers.solve import solve_quietly
from dualgap.solvers.verify import certify_again


class Report(NamedTuple):
    code: int
    text: str
    facts: dict[str, Any]


def _source(arguments: Namespace) -> files.Source:
    given = vars(arguments) | {"path": arguments.data}
    return files.Source(**{f.name: given[f.name] for f in fields(files.Source) if f.name in given})


def _refuse_to_overwrite(output: Any, *inputs: Any) -> None:
    if (
        output is not None
        and output.exists()
        and any(path and output.samefile(path) for path in inputs)
    ):
        raise ValueError(f"Writing to {output} would destroy an input. Choose another name.")


def _training(arguments: Namespace) -> tuple[Any, Array, Encoding]:
    table, y, encoding = files.read_training(_source(arguments))
    X = encoding.apply(table)
    if arguments.standardize:
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler(with_mean=encoding.columns is not None).fit(X)
        encoding = replace(encoding, centre=scaler.mean_ * scaler.with_mean, scale=scaler.scale_)
        X = encoding.apply(table)
    return X, y, encoding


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


def _count_classes(y: Array, label: str) -> int:
    count = len(set(y.tolist()))
    if count > max(20, len(y) / 4) or (count > 2 and y.dtype.kind == "f" and (y % 1).any()):
        raise ValueError(
            f"The label {label!r} has {count:,} values, so it is not a class. Pass --label."
        )
    return count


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
    for output in (arguments.out, arguments.plot):
        _refuse_to_overwrite(output, arguments.data)
        if output is not None and not output.parent.is_dir():
            raise ValueError(f"The folder {output.parent} does not exist. Create it first.")
    X, y, encoding = _training(arguments)
    classes = _count_classes(y, encoding.label)
    if arguments.plot:
        from dualgap import plot

        if classes > 2:
            raise ValueError(f"--plot draws two classes, and {encoding.label!r} has {classes}.")
    make = _maker(arguments, arguments.model, classes)
    options = {name: getattr(arguments, name) for name in ("solver", "form", "tol", "time_limit")}
    model: Any
    if classes > 2 and arguments.model != "logistic":
        model = Split.of(make, X, y, arguments.model == "kernel").solve(**options)
    else:
        model = solve_quietly(make(X, y), **options)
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
        X, y = X[y < 2], y[y < 2]
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        lines = ["Wine data, classes 0 and 1, standardised."]
    else:
        X, y, encoding = _training(arguments)
        lines = [f"Label: {encoding.label}"]
        _count_classes(y, encoding.label)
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
            problems = Split.of(make, X, y, model == "kernel").problems()
        else:
            problems = [make(X, y)]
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


def _model_and_data(arguments: Namespace) -> tuple[Any, Any, Array | None]:
    model, source = dg.load(arguments.model), _source(arguments)
    if model.encoding is None:  # saved from Python, so columns go by name if it knows any
        if source.is_libsvm:
            encoding = files.read_libsvm(source)[2]
        else:
            names = [str(name) for name in files.read_table(source)]
            columns = [str(name) for name in model.feature_names or names[: model.n_features]]
            encoding = Encoding(
                next((n for n in reversed(names) if n not in columns), ""), 0, columns
            )
        model = replace(
            model, encoding=replace(encoding, width=model.n_features), feature_names=None
        )
    classes = np.zeros(0) if model.classes is None else model.classes
    return model, *files.read_new(source, model.encoding, classes)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-](?!\d*\.?\d*$)", cell)
    return f"'{cell}" if formula else cell


def predict(arguments: Namespace) -> Report:
    import pandas as pd

    _refuse_to_overwrite(arguments.out, arguments.data, arguments.model)
    model, table, y = _model_and_data(arguments)
    X, model = model.encoding.apply(table), replace(model, encoding=None)
    values = model.decision_function(X)
    labels = model.labels_of(values)
    columns = {"label": pd.Series(labels).map({v: _as_text(v) for v in set(labels.tolist())})}
    if getattr(model, "predict_proba", None):
        chances = model.predict_proba(X).T
        columns |= {
            f"p({name})": p for name, p in zip(model.classes.tolist(), chances, strict=True)
        }
    elif values.ndim == 1:
        columns["decision"] = values
    facts: dict[str, Any] = {"rows": len(labels)}
    if y is not None and model.classes is not None:
        correct = int(np.sum(labels.astype(object) == y.astype(object)))
        facts["accuracy"] = correct / len(y)
        print(f"Accuracy: {correct / len(y):.2%} ({correct:,} of {len(y):,})", file=sys.stderr)
    if arguments.out or not arguments.json:
        pd.DataFrame(columns).to_csv(arguments.out or sys.stdout, index=False)
    return Report(0, "", facts | {"labels": labels.tolist()} if arguments.json else facts)


def verify(arguments: Namespace) -> Report:
    model, table, y = _model_and_data(arguments)
    if y is None:
        raise ValueError(
            f"Every row needs its label, in {model.encoding.label!r}. Pass --label if it is elsewhere."
        )
    X, parts = model.encoding.apply(table), getattr(model, "solutions", [model])
    recipe = parts[0].recipe
    if recipe["constrained"]:
        raise ValueError(
            "Constraints are code, and are not saved. Use dualgap.certify with the problem."
        )
    make = partial(getattr(dg, recipe["problem"]), **recipe["settings"])
    if model.classes is not None and set(y.tolist()) != set(model.classes.tolist()):
        return Report(1, "NOT optimal: the data's classes are not the model's.", {"optimal": False})
    if isinstance(model, Ensemble):
        problems = Split.of(make, X, y, model.rows is not None).problems()
    else:
        problems = [make(X, y)]
    proofs = [certify_again(problem, part) for problem, part in zip(problems, parts, strict=True)]
    gap = max(proof.bound for proof in proofs)
    optimal = gap <= parts[0].tol and all(part.witness is None for part in parts)
    text = f"{'Optimal' if optimal else 'NOT optimal'} for this data: gap {gap:.1e}, tol {parts[0].tol:g}."
    text += " The classes are separated, so no optimum exists." * (parts[0].witness is not None)
    facts = {"optimal": optimal, "gap": gap, "objective": sum(proof.primal for proof in proofs)}
    return Report(int(not optimal), text, facts)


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
