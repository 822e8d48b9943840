"""The limits, the search for a setting, the referee and the summary, with nothing timed."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from dualgap.benchmarks import datasets, runner, summary, workloads
from dualgap.benchmarks.contenders import BY_NAME, CONTENDERS
from dualgap.benchmarks.referee import Referee
from dualgap.benchmarks.runner import Entry, Result
from dualgap.benchmarks.targets import TARGETS
from dualgap.benchmarks.tasks import Task
from dualgap.benchmarks.worker import Trial


def result(*peers, group="kernel", held_out=False):
    ours = Entry("dualgap", "ours", 0.01, True)
    return Result("name", group, "kernel", "set", 1, 1, held_out, [ours, *peers])


def test_a_rival_has_the_whole_limit_until_one_of_its_kind_is_faster():
    assert runner._limit(BY_NAME["oneDAL SVM"], result()) == math.inf
    fast = Entry("oneDAL SVM", "peer", 2.0, True)
    assert runner._limit(BY_NAME["LIBSVM"], result(fast)) == math.inf  # it has a target of its own
    assert runner._limit(BY_NAME["LIBSVM"], result(fast, group="svm")) == 3.0


def test_a_slow_peer_is_run_only_a_few_times():
    asked = []

    def run(setting, *_):
        asked.append(setting)
        return Trial(2 - 3 * math.log10(setting), setting**2 * 1e5, None)

    peer, entry = BY_NAME["sklearn lbfgs"], Entry("sklearn lbfgs", "peer")
    course = SimpleNamespace(task=None, referee=SimpleNamespace(excess=lambda *given: given[-1]))
    runner._tighten(peer, course, SimpleNamespace(run=run), entry, peer.settings, {}, 60)
    assert entry.reached and entry.setting == pytest.approx(1e-6) and len(asked) <= 3


def test_the_summary_counts_bounds_and_keeps_held_out_sets_apart():
    reached, stopped = Entry("a", "peer", 0.04, True), Entry("b", "peer", 0.16)
    results = [result(reached, stopped), result(stopped), result(reached, held_out=True)]
    tuned, held_out = summary.target_rows(results)
    assert tuned[1:4] == ["2", "1", "4.0x"] and tuned[5] == "> 8.0x"
    assert held_out[:3] == ["Kernel SVM, held out", "1", "0"]


def test_every_built_in_workload_has_ours_and_a_rival_for_each_target():
    for workload in workloads.workloads([], True, []):
        field = [c for c in CONTENDERS if runner._takes_part(c, workload, 100)]
        assert any(c.role in ("ours", "route") for c in field), workload.name
        if workload.task.model != "logistic" and workload.group == "dask":
            continue  # dask-glm has only this one
        for target in (t for t in TARGETS if t.group == workload.group):
            assert any(target.rival in (c.role, c.name) for c in field), (workload.name, target)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("LIBSVM", Task("soft")), ("LIBSVM", Task("kernel")), ("LIBSVM", Task("ovo")),
        ("LIBLINEAR squared dual", Task("ovr")), ("textbook osqp", Task("soft", mode="constrained")),
    ],
    ids=str,
)  # fmt: skip
def test_the_referee_tells_a_loose_answer_from_a_tight_one(name, task):
    X, y = datasets.features(120, 8, 3)
    X, y = X.astype(float), y if task.model in ("ovo", "ovr") else datasets.two_classes(y)
    peer, referee = BY_NAME[name], Referee(X, y)
    loose, tight = (
        referee.excess(task, peer, peer.prepare(task, X, y, tol)()) for tol in (0.9, 1e-9)
    )
    assert -1e-8 < tight < 1e-6 < loose < math.inf


def test_a_folder_may_hold_arrays_and_categories(tmp_path):
    np.savez(tmp_path / "arrays.npz", X=np.eye(3, dtype=np.float16), y=[5, 7, 5])
    (tmp_path / "events.csv").write_text("hour,site,label\n1,a,no\n2,a,yes\n2,b,no\n")
    (X, y), (events, labels) = (source.load() for source in datasets.in_folder(tmp_path))
    assert X.dtype == np.float32 and y.tolist() == labels.tolist() == [0, 1, 0]
    hour, both, site = [[1, 0], [0, 1], [0, 1]], np.eye(3), [[1, 0], [1, 0], [0, 1]]
    np.testing.assert_array_equal(events.toarray(), np.hstack([hour, both, site]))
