"""How the lasso packages are called. They minimise the mean loss plus λR, so λ = 1/(Cn).

Each is given X in the layout that it prefers, off the clock.
"""

import os
import shutil
import subprocess
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.benchmarks.adapters import ENDLESS, Timed, with_ones
from dualgap.benchmarks.tasks import MANY_CLASSES, Answer, SelfTimed, Task
from dualgap.problems.support.arrays import Array, dense

# Reads one stream of doubles. Prints the seconds, then each coefficient's class, λ, row and value.
_GLMNET = """
suppressMessages(library(glmnet)); glmnet.control(fdev = 0, devmax = 1)
input <- file("stdin", "rb"); take <- function() readBin(input, "double", readBin(input, "double"))
s <- take(); lambda <- take(); y <- take(); x <- take(); i <- take(); p <- take()
X <- if (length(p)) sparseMatrix(i = i, p = p, x = x, dims = s[1:2], index1 = FALSE) else matrix(x, s[1])
family <- if (s[5]) "multinomial" else "binomial"; type <- if (s[6]) "grouped" else "ungrouped"
fit <- function(lambda) glmnet(X, y, family, alpha = s[3], lambda = lambda,
    standardize = FALSE, thresh = s[4], maxit = 1e8, type.multinomial = type)
invisible(fit(1e3 * lambda[1] * 2:1)); invisible(gc())
began <- Sys.time(); model <- fit(lambda); cat(as.numeric(Sys.time() - began, units = "secs"), fill = TRUE)
if (length(model$lambda) < length(lambda)) stop("glmnet left its path unfinished")
B <- coef(model); if (!is.list(B)) B <- list(B)
for (k in seq_along(B)) with(Matrix::summary(B[[k]]), writeLines(sprintf("%d %d %d %.17g", k, j, i, x)))
"""


def _lambdas(task: Task, n: int, steps: int = 1) -> Array:
    """The path's, or for one fit `steps` values that lead to it from the empty model."""
    Cs = task.Cs if task.mode == "path" else np.geomspace(task.C, task.Cs[0], steps)[::-1]
    return np.asarray(1 / (n * np.array(Cs)))


def _asked_for(task: Task, path: list[Answer]) -> Any:
    return path if task.mode == "path" else path[-1]


def _by_columns(X: Any) -> Any:
    return sp.csc_matrix(X, dtype=float) if sp.issparse(X) else np.asfortranarray(X, float)


@cache
def has_glmnet() -> bool:
    ask = ["Rscript", "-e", 'quit(status = !nzchar(system.file(package = "glmnet")))']
    return bool(shutil.which("Rscript")) and not subprocess.run(ask, capture_output=True).returncode


def glmnet(task: Task, X: Any, y: Array, tol: float, steps: int = 1) -> Timed:
    X, lambdas, many = _by_columns(X), _lambdas(task, len(y), steps), task.base in MANY_CLASSES
    settings = [*X.shape, task.l1_ratio, tol, many, task.penalty == "group"]
    entries = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X.ravel("F"), [], [])
    parts: tuple[Any, ...] = (settings, lambdas, y, *entries)
    stream = b"".join(np.append(float(len(part)), part).tobytes() for part in parts)
    command = ["Rscript", *(word for line in _GLMNET.strip().split("\n") for word in ("-e", line))]

    def timed() -> SelfTimed:
        done = subprocess.run(command, input=stream, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace"))
        seconds, *lines = done.stdout.decode().splitlines()
        table = np.loadtxt(lines, ndmin=2)
        B = np.zeros((y.max() + 1 if many else 1, len(lambdas), X.shape[1] + 1))
        B[tuple(table[:, :3].T.astype(int) - 1)] = table[:, 3]
        path = [Answer(b[..., 1:], b[..., 0]) for b in (B.swapaxes(0, 1) if many else B[0])]
        return SelfTimed(float(seconds), _asked_for(task, path))

    return timed


def adelie(
    task: Task, X: Any, y: Array, tol: float, steps: int = 1, threads: bool = False
) -> Timed:
    import adelie as ad

    X, many = _by_columns(X), task.base in MANY_CLASSES
    classes, jobs = y.max() + 1, (os.cpu_count() or 1) if threads else 1
    _, starts, sizes = np.unique(task.groups(X.shape[1]), return_index=True, return_counts=True)
    lambdas = _lambdas(task, len(y), steps) / (classes if many else 1)  # as it divides its loss
    wrap = ad.matrix.sparse if sp.issparse(X) else ad.matrix.dense

    def timed() -> Any:
        glm = ad.glm.multinomial(np.eye(classes)[y]) if many else ad.glm.binomial(y.astype(float))
        state = ad.grpnet(
            wrap(X, n_threads=jobs), glm, groups=starts, penalty=np.sqrt(sizes), alpha=task.l1_ratio,
            lmda_path=lambdas, tol=tol, irls_tol=tol, max_iters=ENDLESS, adev_tol=1,
            early_exit=False, n_threads=jobs, progress_bar=False,
        )  # fmt: skip
        W = dense(state.betas)
        W = W.reshape(len(W), -1, classes).swapaxes(1, 2) if many else W
        return _asked_for(task, list(map(Answer, W, state.intercepts)))

    return timed


def skglm(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from skglm.datafits import Logistic
    from skglm.penalties import L1_plus_L2
    from skglm.solvers import ProxNewton

    X, signs = _by_columns(X), 2.0 * y - 1
    solver = ProxNewton(tol=tol, max_iter=10_000)

    def fit(lambdas: Array) -> Any:
        w, scores, path = np.zeros(X.shape[1] + 1), np.zeros(len(y)), []
        for value in lambdas:  # `solve` updates w and the scores in place
            w = solver.solve(X, signs, Logistic(), L1_plus_L2(value, task.l1_ratio), w, scores)[0]
            path.append(Answer(w[:-1].copy(), w[-1]))
        return _asked_for(task, path)

    fit(np.array([1 / (1.2 * task.Cs[0] * len(y))]))  # compiles, in a fit of a few columns
    return lambda: fit(_lambdas(task, len(y)))


def celer(task: Task, X: Any, y: Array, tol: float) -> Timed:
    """Its logistic model has no intercept, and it sums the loss."""
    from celer import celer_path

    X, signs, alphas = _by_columns(with_ones(X)), 2.0 * y - 1, _lambdas(task, 1)

    def timed() -> Any:
        W = celer_path(X, signs, "logreg", alphas=alphas, tol=tol, max_iter=1000, use_PN=True)[1]
        return _asked_for(task, [Answer(w[:-1], w[-1]) for w in W.T])

    return timed


def glum(task: Task, X: Any, y: Array, tol: float) -> Timed:
    from glum import GeneralizedLinearRegressor

    X, lambdas = _by_columns(X), _lambdas(task, len(y)).tolist()

    def timed() -> Any:
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=lambdas, alpha_search=True, l1_ratio=task.l1_ratio,
            gradient_tol=tol, max_iter=1000,
        ).fit(X, y)  # fmt: skip
        return _asked_for(task, list(map(Answer, model.coef_path_, model.intercept_path_)))

    return timed
