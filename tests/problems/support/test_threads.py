"""Threads, forks, and the limits that belong to the host program."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import dualgap as dg
from dualgap.problems.support import blas, cpus
from dualgap.problems.support.threads import thread_count, using_threads
from tests.samples import example

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork")


def fingerprint(job, threads=None):
    kind, n, solver = job
    return dg.solve(example(kind, n, 20), solver, threads=threads).alpha.tobytes()


JOBS = [("logistic", 40_000, "native"), ("soft", 40_000, "native"), ("rbf", 3500, "native")]
JOBS += [("soft", 100, "osqp"), ("logistic", 100, "clarabel")]


def test_threads_give_the_serial_answers_and_restore_blas():
    serial = [fingerprint(job, threads=1) for job in JOBS]
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fingerprint, JOBS * 2)) == serial * 2
    assert threadpool_info() == before


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_gives_the_serial_answers():
    serial = [fingerprint(job) for job in JOBS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(fingerprint, JOBS).get(120) == serial


def compile_and_import():
    with global_compiler_lock:
        return import_module("numba_slow").finished


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("compiles", [True, False])
def test_a_fork_waits_for_compilation_and_imports(compiles, tmp_path, monkeypatch):
    (tmp_path / "numba_slow.py").write_text("import time; time.sleep(0.3); finished = True")
    monkeypatch.syspath_prepend(tmp_path)
    began = threading.Event()

    def first_solve():
        with using_threads():
            with global_compiler_lock:
                began.set()
                time.sleep(0.3 if compiles else 0)
            import_module("numba_slow")

    thread = threading.Thread(target=first_solve)
    thread.start()
    began.wait()
    time.sleep(0.1)
    try:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(compile_and_import).get(10)
    finally:
        thread.join()
        del sys.modules["numba_slow"]


def blas_threads():
    found = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return {each["num_threads"] for each in found if each.get("threading_layer") != "disabled"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        OpenBLASController.clear_controlling_thread(force=True)  # as if it had started so
        if blas_threads() != {2} or blas._libraries(per_thread=True):
            pytest.skip("needs a BLAS with one limit for the whole process")
        yield
        OpenBLASController.clear_controlling_thread(force=True)


def test_blas_is_held_from_any_thread(two_blas_threads):
    def during_a_solve():
        with using_threads():
            return blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(during_a_solve).result() == {1}
        assert blas_threads() == {2}


def test_a_limit_that_overlaps_a_solve_does_not_stick(two_blas_threads):
    block = ExitStack()
    with ThreadPoolExecutor(1) as other:

        def begin():
            other.submit(lambda: block.enter_context(threadpool_limits(1))).result()

        def end():
            other.submit(block.close).result()

        begin()
        with using_threads():
            end()
        assert blas_threads() == {2}

        with using_threads():
            begin()
        assert blas_threads() == {1}
        end()
        with using_threads():
            pass
        assert blas_threads() == {2}


def test_the_default_count_honours_the_quota_and_the_enclosing_count(monkeypatch):
    monkeypatch.setattr(cpus, "quota", lambda: 0.5)
    with using_threads():
        assert thread_count() == 1
    with using_threads(3), using_threads():
        assert thread_count() == 3


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf),
    ],
)
def test_cpu_quotas(group, files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpus.quota(tmp_path) == expected


def test_first_calls_from_many_threads_and_after_the_main_one_returns():
    script = """
import threading, threadpoolctl, scipy.linalg, scs
from dualgap.problems.support import cpus
from dualgap.problems.support.threads import parallel_map, thread_count, using_threads
before, gate = threadpoolctl.threadpool_info(), threading.Barrier(8)
def first():
    gate.wait()
    with using_threads():
        pass
threads = [threading.Thread(target=first) for _ in range(8)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert threadpoolctl.threadpool_info() == before
with threadpoolctl.threadpool_limits(2), using_threads():  # SCS's serial BLAS has no say
    assert thread_count() == min(2, cpus.available())
def late():
    threading.main_thread().join()
    with using_threads(2):
        print(parallel_map(abs, [-1, -2]))
threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[1, 2]\n", "")
