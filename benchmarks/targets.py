"""The speed targets: a rival's time over ours, on each workload of a group and on average."""

from typing import NamedTuple


class Target(NamedTuple):
    group: str
    title: str
    every_set: float
    geometric_mean: float
    rival: str = ""  # a role or a name; by default, the fastest that is not ours


TARGETS = (
    Target("logistic", "Logistic, 4,000 rows and up", 2, 5),
    Target("svm", "Linear SVM, 4,000 rows and up", 2, 10),
    Target("text", "Sparse text", 2, 3),
    Target("kernel", "Kernel SVM", 2, 3),
    Target("kernel", "Kernel SVM, against LIBSVM", 2, 8, "LIBSVM"),
    Target("small", "Small and wide", 1, 2),
    Target("predict", "Kernel prediction", 1, 1.5),
    Target("predict", "Kernel prediction, against scikit-learn", 1, 10, "LIBSVM"),
    Target("cvxpy", "OSQP and Clarabel, against the textbook model", 10, 50),
    Target("constraints", "Constraints, against glum and ReHLine", 10, 10, "peer"),
    Target("constraints", "Constraints, against the textbook model", 50, 50, "textbook"),
    Target("constraints", "Constraints, against none", 1 / 3, 1 / 3, "yardstick"),
    Target("path", "A path, against 20 solves", 2, 2, "yardstick"),
    Target("classes", "Many classes", 2, 2),
    Target("search", "Many classes, grid search", 2, 2),
    Target("dask", "Dask, against dask-glm", 5, 5),
    Target("dask", "Dask, against memory", 1 / 3, 1 / 3, "yardstick"),
)
GROUPS = tuple(dict.fromkeys(target.group for target in TARGETS))
