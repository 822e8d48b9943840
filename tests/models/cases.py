"""The fits behind the saved files here. Only documented names are used, so any release can run it.

When a format is released, run this as a script with that release, and keep the files it writes.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import dualgap as dg

FOLDER = Path(__file__).parent
X = np.sin(np.arange(1, 73) ** 2).round(3).reshape(24, 3)
TWO = np.where(X[:, 0] + np.cos(np.arange(24) * 2.0) > 0, "yes", "no")
THREE = np.array(list("abc"))[np.arange(24) % 3]
APART = X[:, 0] > 0
WEIGHTS = 0.5 + np.arange(24) % 4
FRAME = pd.DataFrame(X, columns=["age", "pay", "debt"])
GRAM = np.exp(-np.abs(X[:, None] - X).sum(axis=2))


def _solved(kind, **options):
    return lambda X, y: dg.solve(kind(X, y, **options))


def _fitted(kind, weights=None, **options):
    return lambda X, y: kind(**options).fit(X, y, weights).solution_


# Each is a function that fits, and its X and y.
CASES = {
    "weighted": (_solved(dg.Logistic, sample_weight=WEIGHTS, class_weight={"no": 2}), FRAME, TWO),
    "separated": (_solved(dg.Logistic), X, APART),
    "bounded": (_solved(dg.Logistic, C=1, bounds=(0, None)), X, TWO),
    "multinomial": (_solved(dg.Multinomial, C=1, class_weight={"b": 2}), X, THREE),
    "least-squares": (_solved(dg.LeastSquares), X, WEIGHTS),
    "hard": (_solved(dg.HardMarginSVM), X, APART),
    "unsquared": (_solved(dg.SoftMarginSVM, norm="unsquared"), X, TWO),
    "sparse-rbf": (_solved(dg.KernelSVM), sp.csr_array(X * (X > -0.5)), TWO),
    "precomputed": (_solved(dg.KernelSVM, kernel="precomputed"), GRAM, TWO),
    "rest": (_fitted(dg.LinearSVC, WEIGHTS, class_weight={"a": 3}), X, THREE),
    "pairs-linear": (_fitted(dg.SVC, kernel="linear"), X, THREE),
    "pairs-poly": (_fitted(dg.SVC, WEIGHTS, kernel="poly", class_weight={"c": 2}), X, THREE),
    "pairs-precomputed": (_fitted(dg.SVC, kernel="precomputed"), GRAM, THREE),
}
MANY_X, MANY_Y = np.sin(np.arange(1, 241) ** 2).round(3).reshape(80, 3), np.arange(80) % 16
SINCE_FORMAT_2 = {
    "lasso": (lambda X, y: dg.solve(dg.Logistic(X, y, penalty=dg.L1({"age": 0}))), FRAME, TWO),
    "groups": (
        lambda X, y: dg.solve(dg.Multinomial(X, y, 9, penalty=dg.GroupLasso([0, 0, 1]))),
        X,
        THREE,
    ),
    "svr": (lambda X, y: dg.solve(dg.RegressionSVM(X, y, kernel="rbf")), X, WEIGHTS),
    "batch": (_fitted(dg.SVC), MANY_X, MANY_Y),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    version, values = sys.argv[1], {}
    for name, (fit, rows, labels) in (CASES if version == "v1" else CASES | SINCE_FORMAT_2).items():
        model = fit(rows, labels)
        model.save(FOLDER / f"{version}-{name}.npz")
        values[name] = model.decision_function(rows)
    np.savez(FOLDER / f"{version}-decision-values.npz", **values)
