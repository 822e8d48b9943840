"""Times each contender to the same verified accuracy."""

import math
import pickle
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.benchmarks.contenders import Contender, with_ones
from dualgap.benchmarks.worker import Overrun, Trial, Worker
from dualgap.benchmarks.workloads import Task, Workload
from dualgap.solvers.solve import solve_quietly

ACCURACY = 1e-6
_REPEAT_SECONDS = 0.3  # repeats go on for about this long
_PATIENCE = 3  # a peer is stopped at this multiple of the fastest peer's time


@dataclass
class Entry:
    """`seconds` is the median time to ACCURACY or, if that was not `reached`, a lower bound."""

    contender: str
    role: str
    seconds: float = math.inf
    reached: bool = False
    accuracy: float = math.inf
    setting: str = ""
    megabytes: float | None = None
    curve: list[tuple[float, float]] = field(default_factory=list)  # seconds and accuracy
    error: str | None = None


@dataclass
class Result:
    name: str
    group: str
    model: str
    dataset: str
    rows: int
    columns: int
    entries: list[Entry] = field(default_factory=list)


class Referee:
    """Measures a model's objective against a certified lower bound on the optimum."""

    def __init__(self, task: Task, X: Any, y: Any) -> None:
        self.task, self.X, self.y = task, X, y
        self._optimum = cache(self._solve)

    def _solve(self, penalised_intercept: bool) -> tuple[dg.Problem, dg.Solution]:
        X = with_ones(self.X) if penalised_intercept else self.X
        problem = self.task.problem(X, self.y, fit_intercept=not penalised_intercept)
        solution = solve_quietly(problem, "native", tol=ACCURACY / 100)
        if not solution.certificate.proves(ACCURACY / 10):
            raise ArithmeticError(f"The optimum of {problem!r} is unknown. {solution.message}")
        return problem, solution

    def excess(self, contender: Contender, answer: Any) -> float:
        problem, best = self._optimum(contender.penalises_intercept)
        if self.task.model == "predict":  # each predicts with its own fit, so only check sanity
            same = np.mean((answer > 0) == (best.decision_function(self.X) > 0))
            return 0.0 if same > 0.995 else math.inf
        coef, intercept, alpha = answer[:3]
        if contender.penalises_intercept:
            coef, intercept = np.append(coef, intercept), 0.0
        if coef is not None:
            alpha = best.alpha
        elif problem.space.explicit:
            coef, alpha = self.X.T @ (alpha * problem.data.y), best.alpha
        primal = dg.certify(problem, coef, intercept, alpha).primal
        return primal / best.certificate.dual - 1


def _race(contender: Contender, referee: Referee, path: Path, limit: float) -> Entry:
    """The contender's fastest variant. Others are tried at the setting that the first needed."""
    entry = Entry(contender.name, contender.role, limit)
    settings = contender.settings
    if referee.task.model == "predict":
        settings = (min(settings[0], 1e-3),)
    for variant in contender.variants:
        with closing(Worker(contender.name, referee.task, path)) as worker:
            try:
                setting = _climb(contender, referee, worker, entry, settings, variant, limit)
            except Overrun:
                break
            except (RuntimeError, ValueError) as error:
                entry.error = None if entry.curve else str(error)
                break
        if setting is None or entry.seconds < 0.1:  # too small for a cache's size to matter
            break
        settings, limit = (setting,), 1.2 * entry.seconds
    return entry


def _climb(
    contender: Contender, referee: Referee, worker: Worker, entry: Entry,
    settings: Sequence[float], variant: dict[str, Any], limit: float,
) -> float | None:  # fmt: skip
    """Tighten the setting until the answer is accurate, then repeat it. Returns that setting."""

    def attempt(setting: float) -> tuple[Trial, float]:
        trial = worker.run(setting, variant, limit + 0.02, weigh=True)
        accuracy = referee.excess(contender, trial.answer)
        if not entry.reached:
            entry.curve.append((trial.seconds, accuracy))
            entry.accuracy = min(entry.accuracy, accuracy)
            entry.megabytes = max(entry.megabytes or 0, trial.megabytes or 0) or trial.megabytes
        return trial, accuracy

    own = contender.role in ("ours", "route", "baseline")
    if own or limit < 5:  # a warm-up, which loads compiled code
        worker.run(settings[0], variant, 120 if own else limit + 0.5)
    spent = 0.0
    for position, setting in enumerate(settings):
        trial, accuracy = attempt(setting)
        spent += trial.seconds
        if accuracy <= ACCURACY:
            break
        if spent > 3 * limit or position == len(settings) - 1:
            entry.seconds = entry.seconds if entry.reached else max(t for t, _ in entry.curve)
            return None
    if position and not own:  # half a decade looser may do
        looser, looser_accuracy = attempt(setting * 10**0.5)
        if looser_accuracy <= ACCURACY:
            setting, trial, accuracy = setting * 10**0.5, looser, looser_accuracy
    times = [trial.seconds]
    repeats = min(int(_REPEAT_SECONDS / trial.seconds), 40)
    repeats = max(repeats, 2 if trial.seconds < (10 if own else 1) else 0)
    times += [worker.run(setting, variant, 2 * limit + 1).seconds for _ in range(repeats)]
    if not entry.reached or statistics.median(times) < entry.seconds:
        entry.seconds, entry.reached, entry.accuracy = statistics.median(times), True, accuracy
        entry.setting = " ".join([f"{setting:.0e}", *(f"{k}={v}" for k, v in variant.items())])
    return setting


def _takes_part(contender: Contender, workload: Workload, columns: int) -> bool:
    if workload.task.model not in contender.models or columns > contender.most_columns:
        return False
    if workload.group == "cvxpy":
        return contender.role in ("route", "textbook")
    return contender.role in ("ours", "peer") or workload.baselines


def measure(workload: Workload, contenders: Sequence[Contender], time_limit: float) -> Result:
    X, y = workload.source.load()
    result = Result(
        workload.name, workload.group, workload.task.model, workload.source.name, *X.shape
    )
    referee = Referee(workload.task, X, y)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(pickle.dumps((X, y)))
        for contender in contenders:
            if _takes_part(contender, workload, X.shape[1]):
                limit = min(time_limit, _limit(contender, result))
                result.entries.append(_race(contender, referee, path, limit))
    return result


def _limit(contender: Contender, result: Result) -> float:
    """Long enough to settle the contender's place and every target, and no longer."""
    ours = [e.seconds for e in result.entries if e.role in ("ours", "route")]
    peers = [e.seconds for e in result.entries if e.role == "peer" and e.reached]
    if contender.role in ("ours", "route") or not ours:
        return math.inf
    if result.group == "cvxpy":
        return 150 * max(ours)
    if contender.role != "peer":
        return 1.0
    if contender.name == "LIBSVM" and result.group in ("kernel", "predict"):
        return max(20 * ours[0], 0.2)
    return max(_PATIENCE * min(peers), 0.05) if peers else max(50 * ours[0], 0.2)
