"""Pooled memory is reused, but never while it can be reached, and never past its bound."""

import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from dualgap.problems.support import buffers


def test_memory_is_reused_only_when_its_last_view_is_gone():
    first = buffers.empty((1000, 100))
    address, view = first.ctypes.data, first.T[3:].view(np.int64)
    del first
    second = buffers.empty((1000, 100))
    assert not np.shares_memory(view, second)
    del view
    assert buffers.empty(200_000, np.float32).ctypes.data == address


def test_idle_memory_is_bounded():
    tracemalloc.start()
    held = [buffers.empty(1 << 20) for _ in range(30)]
    del held
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1.01 * buffers.MOST_IDLE_BYTES


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tests glibc's malloc")
def test_importing_leaves_malloc_alone():
    script = """
import numpy as np, dualgap
resident = lambda: int(open("/proc/self/statm").read().split()[1])
before = resident()
arrays = [np.ones(2_000_000) for _ in range(10)]
peak = resident()
del arrays[:-1]
assert resident() - before < (peak - before) / 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
