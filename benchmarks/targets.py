"""The speed targets: a rival's time over ours, on each workload of a group and on average."""

from typing import NamedTuple


class Target(NamedTuple):
    group: str
    title: str
    every_set: float
    geometric_mean: float
    rival: str = "peer"  # a role or a name


TARGETS = (
    Target("logistic", "Logistic, 4,000 rows and up", 2, 5),
    Target("svm", "Linear SVM, 4,000 rows and up", 2, 15),
    Target("text", "Sparse text", 2, 3),
    Target("kernel", "Kernel SVM", 2, 3),
    Target("kernel", "Kernel SVM, against LIBSVM", 2, 8, "LIBSVM"),
    Target("small", "Small and wide", 1, 2),
    Target("predict", "Kernel prediction", 1, 1.5),
    Target("predict", "Kernel prediction, against scikit-learn", 1, 10, "LIBSVM"),
    Target("cvxpy", "OSQP and Clarabel, against the textbook model", 10, 50, "textbook"),
    Target("constraints", "Constraints, against glum and ReHLine", 10, 10),
    Target("constraints", "Constraints, against the textbook model", 50, 50, "textbook"),
    Target("constraints", "Constraints, against none", 1 / 3, 1 / 3, "yardstick"),
    Target("path", "A path, against 20 solves", 2, 2, "yardstick"),
    Target("classes", "Many classes", 2, 2),
    Target("search", "Many classes, grid search", 2, 2),
    Target("dask", "Dask, against dask-glm", 5, 5),
    Target("dask", "Dask, against memory", 1 / 3, 1 / 3, "yardstick"),
    Target("losses", "SVR and the one-class SVM, 4,000 rows and up", 2, 2),
    Target("probe", "Multinomial, 300 to 2,000 dense columns", 5, 10),
    Target("probe", "Multinomial, against scikit-learn's 100 iterations", 1, 2, "default"),
    Target("one-hot", "One-hot data, 50,000 rows and up", 3, 5),
    Target("wide", "Wide dense data, thousands of rows", 2, 3),
    Target("wide-kernel", "Kernel SVM, 300 to 1,000 columns", 2, 2.5),
    Target("kernel-classes", "Kernel SVM, 10 to 300 classes", 1, 4),
    Target("lasso-path", "Lasso and elastic-net paths", 2, 4),
    Target("lasso", "One L1 fit", 1.5, 3),
    Target("group-path", "Group and multinomial lasso paths", 1, 2),
    Target("l1-hinge", "Hinge + L1, against the textbook model", 10, 30, "textbook"),
    Target("cv", "cross_validate, against GridSearchCV", 2.5, 3, "yardstick"),
    Target("backend", "A user's CVXPY model, 20,000 rows", 30, 200, "textbook"),
    Target("small-backend", "A user's CVXPY model, 200 rows", 1, 1, "textbook"),
)
OWN_DATA = "own"  # the group of a user's workloads, which have no target
GROUPS = tuple(dict.fromkeys(target.group for target in TARGETS))


def rivals_of(group: str) -> list[str]:
    """The roles or names that we are measured against."""
    return ["peer"] if group == OWN_DATA else [t.rival for t in TARGETS if t.group == group]
