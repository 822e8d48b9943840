"""How many CPUs this process may keep busy.

joblib knows too, but importing it sets environment variables, and fails once Python is exiting.
"""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def available() -> int:
    """The CPUs that the process may run on, or fewer under a container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cpus or 1, quota()))


def requested() -> int | None:
    """OMP_NUM_THREADS, which joblib and Dask set for their workers."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


@cache
def quota(root: Path = Path("/")) -> float:
    """The tightest CPU bandwidth limit on this process's control group or its ancestors (Linux)."""
    mount, groups = root / "sys/fs/cgroup", [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(path.lstrip("/"))
                groups += [group, *group.parents]
    shares = [math.inf]
    for group in groups:
        version_2 = [mount / group / "cpu.max"]
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # no limit is written "max", or −1
                allowed, period = map(int, " ".join(file.read_text() for file in files).split())
                if allowed > 0:
                    shares.append(allowed / period)
    return min(shares)
