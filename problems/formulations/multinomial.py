"""Logistic regression for any number of classes, as a log-sum-exp cone program."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import entr

from dualgap.problems.certificate.judge import Multipliers, Point, Verdict
from dualgap.problems.data import inputs
from dualgap.problems.data.reading import read
from dualgap.problems.losses import softmax
from dualgap.problems.problem import Problem, Program
from dualgap.problems.repair.flows import balanced, from_flows
from dualgap.problems.repair.many_classes import multinomial_multipliers
from dualgap.problems.support import arguments
from dualgap.problems.support.arrays import Array


class Multinomial(Problem):
    """Minimise ½‖W‖² + C Σ s (log Σₖ exp fₖ − f_y), or with C = ∞ the sum alone.

    α has a column for each class: c(Y − P), for one-hot labels Y and probabilities P.
    """

    cone = "exponential"
    has_baselines = False

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = math.inf,
        *,
        sample_weight: Any = None,
        class_weight: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        C = arguments.number("C", C, infinite=True)
        data = read(
            X,
            y,
            "classes",
            sample_weight=sample_weight,
            class_weight=class_weight,
            fit_intercept=fit_intercept,
            in_memory=True,
        )
        self.labels, self.classes = data.y, int(data.y.max()) + 1
        # With every sign +1, a row's margins are its scores.
        super().__init__(replace(data, y=np.ones((data.n, 1))), C)

    @property
    def penalised(self) -> bool:  # type: ignore[override]
        return math.isfinite(self.C)

    @property
    def own(self) -> tuple[Array, Array]:
        """Indexes each row's own class."""
        return np.arange(self.data.n), self.labels

    def loss(self, margins: Array) -> float:
        return float(self.cost @ softmax.row_losses(margins, self.own))

    def dual_gain(self, alpha: Array) -> float:
        """The entropy of P, with each row's own class kept apart as it is often all but 1."""
        others = alpha * (-1 / (self.cost + 1e-300))[:, None]
        wrong = np.minimum(-others[self.own], 1 - 1e-16)
        others[self.own] = 0
        return float(self.cost @ (entr(others).sum(axis=1) - (1 - wrong) * np.log1p(-wrong)))

    def slopes(self, margins: Array, rows: Array | slice, width: float) -> Array:
        flows = softmax.probabilities(margins) * self.cost[rows, None]
        return from_flows(flows, self.labels[rows])

    def feasible_multipliers(self, point: Point) -> Multipliers:
        if self.penalised:
            alpha = self.origin().alpha if point.alpha is None else point.alpha
            assert alpha is not None
            return Multipliers(balanced(alpha, self.labels, self.cost, self.data.fit_intercept))
        if point.coef is None:
            raise ValueError("With no penalty, α does not determine w. Pass coef too.")
        theta = self.data.theta_of(point)
        return multinomial_multipliers(self.data, self.labels, theta, self.data.margins(theta))

    def best_intercepts(self, scores: Array) -> tuple[float, float]:
        raise ValueError("A multinomial model's intercepts are not worked out. Pass them too.")

    def origin(self) -> Point:
        zeros = np.zeros((self.data.d + 1, self.classes))
        return Point(zeros[:-1], zeros[-1], np.zeros((self.data.n, self.classes)))

    def null_model(self) -> Array:
        theta = np.zeros((self.data.d + 1, self.classes))
        rates = np.log(np.bincount(self.labels, self.data.weights))
        theta[-1] = (rates - rates.mean()) * self.data.fit_intercept
        return theta

    def read_point(self, coef: Any, intercept: Any, alpha: Any) -> Point:
        """As in scikit-learn, coef has a row for each class."""
        K, data = self.classes, self.data

        def shaped(name: str, values: Any, *shape: int) -> Array | None:
            if values is not None and np.shape(values) != shape:
                raise ValueError(f"{name} must have shape {shape}, not {np.shape(values)}.")
            flat = (
                None
                if values is None
                else inputs.read_numbers(name, np.ravel(values), math.prod(shape))
            )
            return None if flat is None else flat.reshape(shape)

        W = shaped("coef", coef, K, data.d)
        return Point(
            None if W is None else W.T.copy(),
            shaped("intercept", intercept, K),
            shaped("alpha", alpha, data.n, K),
        )

    def details(self, verdict: Verdict) -> dict[str, Any]:
        return {"probabilistic": True, "coef": verdict.coef.T}

    def primal_program(self) -> Program:
        import cvxpy as cp

        data, Y = self.data, np.eye(self.classes)[self.labels]
        W = cp.Variable((data.d, self.classes), name="w")
        b = cp.Variable(self.classes, name="b")
        scores = cp.Variable(Y.shape, name="f")
        linked = scores == self.space.features() @ W + np.ones((data.n, 1)) @ b[None, :]
        losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(Y, scores), axis=1)
        objective = self.cost @ losses + (cp.sum_squares(W) / 2 if self.penalised else 0)
        # Adding the same vector to every class changes nothing, so pin that down.
        pinned = [cp.sum(b) == 0 if data.fit_intercept else b == 0, cp.sum(W, axis=1) == 0]
        problem = cp.Problem(cp.Minimize(objective), [linked, *pinned])
        return Program(problem, lambda: Point(W.value, b.value, linked.dual_value))

    def dual_program(self) -> Program:
        """Maximum entropy. The multipliers of its equations are b and, with no penalty, W."""
        import cvxpy as cp

        Y, cost = np.eye(self.classes)[self.labels], self.cost[:, None]
        P = cp.Variable(Y.shape, name="p")
        alpha = cp.Variable(Y.shape, name="alpha")
        entropy, pull = cp.sum(cp.multiply(cost, cp.entr(P))), self.space.features().T @ alpha
        balance, stationary = cp.sum(alpha, axis=0) == 0, pull == 0
        constraints = [alpha == cp.multiply(cost, Y - P), cp.sum(P, axis=1) == 1]
        constraints += [balance] * self.data.fit_intercept + [stationary] * (not self.penalised)

        def point() -> Point:
            W = pull.value if self.penalised else stationary.dual_value
            b = balance.dual_value if self.data.fit_intercept else np.zeros(self.classes)
            return Point(W - W.mean(axis=1, keepdims=True), b - b.mean(), alpha.value)

        objective = entropy - (cp.sum_squares(pull) / 2 if self.penalised else 0)
        return Program(cp.Problem(cp.Maximize(objective), constraints), point)

    def parameters(self) -> str:
        return f"{self.classes} classes, {super().parameters()}"

    def mathematics(self) -> str:
        return (
            "primal  minimise ½‖W‖² + C Σ s (log Σₖ exp fₖ − f_y)  with  f = Wx + b\n"
            "dual    maximise C Σ s H(p) − ½‖Σ αxᵀ‖²  subject to  α = Cs(e_y − p),  Σα = 0"
        )
