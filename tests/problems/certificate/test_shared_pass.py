import numpy as np
import pytest
import scipy.sparse as sp

from dualgap.problems.judge import judge, judge_together
from dualgap.problems.points import Point
from tests.problems.penalties.textbook import make, penalty_of, sample


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize("used", [0, 2, 40])
def test_points_judged_together_get_their_own_certificates(loss, kind, used):
    X, y = sample(loss, d=40)
    problem = make(loss, kind(X), y, penalty=penalty_of("net", 40)[0])
    problems, points = [problem.with_C(C) for C in (0.1, 0.5, 2)], []
    for seed, each in enumerate(problems):
        w = np.random.default_rng(seed).normal(size=(40, *problem.data.class_shape)) / 9
        w[used:] = 0
        w = np.roll(w, seed, axis=0)
        points.append(Point(w, 0 * w[0], each.loss.multipliers(each.data.y, each.cost, X @ w)))
    for each, point, verdict in zip(
        problems, points, judge_together(problems, points, 1e-6), strict=True
    ):
        alone = judge(each, point, 1e-6).certificate
        for name in ("primal", "dual", "rounding"):
            assert getattr(verdict.certificate, name) == pytest.approx(getattr(alone, name), 1e-9)
