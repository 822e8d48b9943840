"""Times each contender to the same verified accuracy."""

import math
import pickle
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from dualgap.benchmarks import datasets
from dualgap.benchmarks.contenders import BY_NAME, Contender
from dualgap.benchmarks.referee import ACCURACY, Referee
from dualgap.benchmarks.targets import OWN_DATA, rivals_of
from dualgap.benchmarks.tasks import GRID, MANY_CLASSES, SelfTimed, Task
from dualgap.benchmarks.worker import Overrun, Trial, Worker
from dualgap.benchmarks.workloads import Workload

_REPEAT_SECONDS = 0.3  # repeats go on for about this long
_SLOW = 1.0  # seconds; past this a run is not repeated, and the search for a setting takes strides
_BASELINE_SECONDS = 1.0  # for a contender that is drawn in a chart, and is no target's rival
_QUICK = 0.1  # seconds; a fit this short is too small for a variant to matter
_VARIANT_ALLOWANCE = 1.2  # times the best time so far, after which another variant is stopped
_COMPILING_SECONDS = 120  # allowed for a first run, off the clock
_MOST_REPEATS = 40


@dataclass
class Entry:
    """`seconds` is the median time to ACCURACY or, if that was not `reached`, a lower bound.

    The role "default" is timed to wherever it stops, and counts as having reached that.
    """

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
    held_out: bool = False
    entries: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class _Course:
    """What every contender on one workload shares."""

    task: Task
    referee: Referee
    path: Path  # of the pickled data
    float32: bool


class _Attempt(NamedTuple):
    setting: float
    seconds: float
    accuracy: float
    cost: float  # seconds, with those that are off the clock


def _race(contender: Contender, course: _Course, limit: float) -> Entry:
    """The contender's fastest variant. Others are tried at the setting that the first needed."""
    entry = Entry(contender.name, contender.role, limit)
    settings, course = contender.settings, replace(course, task=contender.version_of(course.task))
    if course.task.model.endswith("predict"):
        settings = (min(settings[0], 1e-3),)
    for variant in contender.variants:
        if ("float32" in variant and not course.float32) or (
            "steps" in variant and course.task.mode == "path"
        ):
            continue
        with closing(Worker(contender, course.task, course.path)) as worker:
            try:
                setting = _tighten(contender, course, worker, entry, settings, variant, limit)
            except Overrun:
                break
            except (RuntimeError, ValueError, TypeError) as error:
                entry.error = None if entry.curve else str(error)
                break
        if setting is None or entry.seconds < _QUICK:
            break
        settings, limit = (setting,), _VARIANT_ALLOWANCE * entry.seconds
    return entry


def _tighten(
    contender: Contender, course: _Course, worker: Worker, entry: Entry,
    settings: Sequence[float], variant: dict[str, Any], limit: float,
) -> float | None:  # fmt: skip
    """Tighten the setting until the answer is accurate, then repeat it. Returns that setting."""

    def run(setting: float, limit: float, weigh: bool = False) -> tuple[Trial, float]:
        """The trial, and what it cost in all."""
        trial = worker.run(setting, variant, limit + contender.start_up, weigh)
        if isinstance(trial.answer, SelfTimed):
            return Trial(*trial.answer, None if contender.probe else trial.megabytes), trial.seconds
        return trial, trial.seconds

    def attempt(setting: float) -> _Attempt:
        trial, cost = run(setting, limit + 0.02, weigh=True)
        accuracy = course.referee.excess(course.task, contender, trial.answer)
        if not entry.reached:
            entry.curve.append((trial.seconds, accuracy))
            entry.accuracy = min(entry.accuracy, accuracy)
            entry.megabytes = max(entry.megabytes or 0, trial.megabytes or 0) or trial.megabytes
        return _Attempt(setting, trial.seconds, accuracy, cost)

    own = contender.certifies
    if own or variant.get("jobs", 1) > 1:  # loads compiled code, and starts workers
        run(settings[0], _COMPILING_SECONDS + limit)
    elif contender.warms_up or (limit < _SLOW and not contender.start_up):
        run(settings[0], limit + 0.5)
    wanted = math.inf if contender.role == "default" else ACCURACY
    found, failed, spent = attempt(settings[0]), None, 0.0
    while not found.accuracy <= wanted:
        spent += found.seconds
        tighter = settings[settings.index(found.setting) + 1 :]
        if not tighter or spent > 2 * max(limit, _SLOW):
            if tighter and not entry.reached:  # it needs at least as long as a run that fell short
                entry.seconds = max(seconds for seconds, _ in entry.curve)
            return None
        failed, found = found, attempt(tighter[min(_stride(found), len(tighter)) - 1])
    if failed and not own and (found.cost < _SLOW or failed.seconds < 0.8 * found.seconds):
        looser = attempt(math.sqrt(failed.setting * found.setting))
        found = looser if looser.accuracy <= wanted else found
    repeats = min(int(_REPEAT_SECONDS / found.cost), _MOST_REPEATS)
    repeats = max(repeats, 2 if found.seconds < (3 if own else 1) * _SLOW else 0)
    times = [run(found.setting, 2 * limit + 1)[0].seconds for _ in range(repeats)]
    median = statistics.median([found.seconds, *times])
    if not entry.reached or median < entry.seconds:
        entry.seconds, entry.reached, entry.accuracy = median, True, found.accuracy
        entry.setting, entry.variant = found.setting, variant
    return found.setting


def _stride(failed: _Attempt) -> int:
    """Decades to tighten by. At best the excess falls as the square of a tolerance."""
    if failed.cost < _SLOW or not math.isfinite(failed.accuracy):
        return 1
    return math.ceil(math.log10(failed.accuracy / ACCURACY) / 2)


def _rivals(contender: Contender, group: str) -> set[str]:
    """The rivals, among those of the group's targets, that the contender counts as."""
    return set(rivals_of(group)) & {contender.role, contender.name}


def _takes_part(contender: Contender, workload: Workload, columns: int) -> bool:
    task, role = workload.task, contender.role
    able = task.model in contender.models and task.mode in contender.modes
    if not able or columns > contender.most_columns:
        return False
    ours = "route" if workload.group == "cvxpy" else "ours"
    return role == ours or bool(_rivals(contender, workload.group)) or workload.baselines


def measure(
    workload: Workload, contenders: Sequence[Contender], time_limit: float, search: bool
) -> list[Result]:
    """The workload's result and, with `search` and many classes, that of a grid search."""
    X, y = workload.source.load()
    task = workload.task
    if task.base not in MANY_CLASSES and "svr" not in task.model:
        y = datasets.two_classes(y)
    task = task.fitted_to(X, y)
    with tempfile.TemporaryDirectory() as folder:
        course = _Course(task, Referee(X, y), Path(folder, "data"), X.dtype == "float32")
        course.path.write_bytes(pickle.dumps((X, y)))

        def hold(event: Workload, task: Task, field: Sequence[Contender], longest: float) -> Result:
            result = Result(event.name, event.group, task.model, event.source.name, *X.shape)
            result.held_out = event.source.held_out
            for contender in field:
                limit = min(longest, _limit(contender, result))
                result.entries.append(_race(contender, replace(course, task=task), limit))
            return result

        able = [entrant for entrant in contenders if _takes_part(entrant, workload, X.shape[1])]
        results = [hold(workload, task, able, time_limit)]
        if search and workload.group == "classes" and len(field := _searchers(results[0])) > 1:
            event = workload._replace(group="search", task=replace(task, mode="search"))
            results.append(hold(event, event.task, field, time_limit * 5 * len(GRID)))
    return results


def _searchers(fit: Result) -> list[Contender]:
    """Ours and the fastest peer, from the setting that one fit needed, with two jobs and with one."""
    reached = sorted((e for e in fit.entries if e.reached), key=lambda entry: entry.seconds)
    reached = [entry for entry in reached if "search" in BY_NAME[entry.contender].modes]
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
    """A rival has the whole time limit, until another of its kind has set a time to beat."""
    if contender.role in ("ours", "route") or result.group in ("cvxpy", OWN_DATA):
        return math.inf
    limits = []
    for rival in _rivals(contender, result.group):
        times = [e.seconds for e in result.entries if e.reached and rival in (e.role, e.contender)]
        fastest = min(times, default=math.inf)
        limits.append(max((3 if fastest < 0.3 else 1.5) * fastest, 0.05))  # short runs are noisy
    return max(limits, default=_BASELINE_SECONDS)
