"""Times each contender to the same verified accuracy."""

import math
import pickle
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dualgap.benchmarks import datasets
from dualgap.benchmarks.contenders import BY_NAME, Contender
from dualgap.benchmarks.referee import ACCURACY, Referee
from dualgap.benchmarks.tasks import GRID, MANY_CLASSES, Task
from dualgap.benchmarks.worker import Overrun, Trial, Worker
from dualgap.benchmarks.workloads import Workload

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
    setting: float | None = None
    variant: dict[str, Any] = field(default_factory=dict)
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


@dataclass(frozen=True)
class _Course:
    """What every contender on one workload shares."""

    task: Task
    referee: Referee
    path: Path  # of the pickled data


def _race(contender: Contender, course: _Course, limit: float) -> Entry:
    """The contender's fastest variant. Others are tried at the setting that the first needed."""
    entry = Entry(contender.name, contender.role, limit)
    settings, course = contender.settings, replace(course, task=contender.version_of(course.task))
    if course.task.model == "predict":
        settings = (min(settings[0], 1e-3),)
    for variant in contender.variants:
        with closing(Worker(contender.name, course.task, course.path)) as worker:
            try:
                setting = _climb(contender, course, worker, entry, settings, variant, limit)
            except Overrun:
                break
            except (RuntimeError, ValueError) as error:
                entry.error = None if entry.curve else str(error)
                break
        if setting is None or entry.seconds < 0.1:  # too small for a variant to matter
            break
        settings, limit = (setting,), 1.2 * entry.seconds
    return entry


def _climb(
    contender: Contender, course: _Course, worker: Worker, entry: Entry,
    settings: Sequence[float], variant: dict[str, Any], limit: float,
) -> float | None:  # fmt: skip
    """Tighten the setting until the answer is accurate, then repeat it. Returns that setting."""

    def attempt(setting: float) -> tuple[Trial, float]:
        trial = worker.run(setting, variant, limit + 0.02, weigh=True)
        accuracy = course.referee.excess(course.task, contender, trial.answer)
        if not entry.reached:
            entry.curve.append((trial.seconds, accuracy))
            entry.accuracy = min(entry.accuracy, accuracy)
            entry.megabytes = max(entry.megabytes or 0, trial.megabytes or 0) or trial.megabytes
        return trial, accuracy

    own = contender.certifies
    if own or limit < 5 or variant.get("jobs", 1) > 1:  # loads compiled code, and starts workers
        worker.run(settings[0], variant, 120 if own else limit + 0.5 + 10 * ("jobs" in variant))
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
    repeats = max(repeats, 2 if trial.seconds < (3 if own else 1) else 0)
    times += [worker.run(setting, variant, 2 * limit + 1).seconds for _ in range(repeats)]
    if not entry.reached or statistics.median(times) < entry.seconds:
        entry.seconds, entry.reached, entry.accuracy = statistics.median(times), True, accuracy
        entry.setting, entry.variant = setting, variant
    return setting


def _takes_part(contender: Contender, workload: Workload, columns: int) -> bool:
    task, role = workload.task, contender.role
    able = task.model in contender.models and task.mode in contender.modes
    if not able or columns > contender.most_columns:
        return False
    if workload.group == "cvxpy":
        return role in ("route", "textbook")
    return role in ("ours", "peer") or task.mode != "plain" or workload.baselines


def measure(
    workload: Workload, contenders: Sequence[Contender], time_limit: float, search: bool
) -> list[Result]:
    """The workload's result and, with `search` and many classes, that of a grid search."""
    X, y = workload.source.load()
    task = workload.task
    y = y if task.model in MANY_CLASSES else datasets.two_classes(y)
    with tempfile.TemporaryDirectory() as folder:
        course = _Course(task, Referee(X, y), Path(folder, "data"))
        course.path.write_bytes(pickle.dumps((X, y)))

        def hold(event: Workload, field: Sequence[Contender], longest: float) -> Result:
            result = Result(event.name, event.group, task.model, event.source.name, *X.shape)
            for contender in field:
                limit = min(longest, _limit(contender, result))
                result.entries.append(_race(contender, replace(course, task=event.task), limit))
            return result

        able = [entrant for entrant in contenders if _takes_part(entrant, workload, X.shape[1])]
        results = [hold(workload, able, time_limit)]
        if search and workload.group == "classes" and len(field := _searchers(results[0])) > 1:
            event = workload._replace(group="search", task=replace(task, mode="search"))
            results.append(hold(event, field, time_limit * 5 * len(GRID)))
    return results


def _searchers(fit: Result) -> list[Contender]:
    """Ours and the fastest peer, from the setting that one fit needed, with two jobs and with one."""
    reached = sorted((e for e in fit.entries if e.reached), key=lambda entry: entry.seconds)
    ours, peers = ([e for e in reached if e.role == role] for role in ("ours", "peer"))
    return [
        replace(
            BY_NAME[entry.contender],
            settings=(entry.setting, entry.setting / 10),
            variants=tuple(entry.variant | {"jobs": jobs} for jobs in (2, 1)),
        )
        for entry in ours + peers[:1]
        if entry.setting is not None
    ]


def _limit(contender: Contender, result: Result) -> float:
    """Long enough to settle the contender's place and every target, and no longer."""
    ours = [e.seconds for e in result.entries if e.role in ("ours", "route")]
    peers = [e.seconds for e in result.entries if e.role == "peer" and e.reached]
    if contender.role in ("ours", "route", "yardstick") or not ours:
        return math.inf
    if result.group in ("cvxpy", "constraints"):
        return (150 if result.group == "cvxpy" else 60) * ours[-1]
    if contender.role != "peer":
        return 1.0
    if result.group == "search":
        return max(4 * ours[0], 5)
    if contender.name == "LIBSVM" and result.group in ("kernel", "predict"):
        return max(20 * ours[0], 0.2)
    if peers:
        return max((_PATIENCE if min(peers) < 0.3 else 1.5) * min(peers), 0.05)
    return max((50 if ours[0] < 0.1 else 20) * ours[0], 0.2)
