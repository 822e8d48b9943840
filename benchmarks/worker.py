"""One contender in a process of its own, which is killed if it overruns."""

import multiprocessing
import os
import pickle
import re
import signal
import time
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from dualgap.benchmarks.contenders import CONTENDERS, Contender
from dualgap.benchmarks.tasks import Task

_STATUS = Path("/proc/self/status")  # peak memory is reported on Linux only
_SETUP_SECONDS = 300
_NEVER_SHARED = ("adelie",)  # importing it binds a process, and all that it forks, to one core


class Trial(NamedTuple):
    seconds: float
    answer: Any
    megabytes: float | None  # the growth of resident memory at its peak


class Overrun(Exception):
    pass


def _resident(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", _STATUS.read_text())
    return int(found[1]) / 1024 if found else 0.0


def _serve(connection: Any, contender: Contender, task: Task, path: Path) -> None:
    if hasattr(os, "setpgrp"):  # so that a search's own workers are killed with it
        os.setpgrp()
    warnings.simplefilter("ignore")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    import_module(contender.module)
    X, y = pickle.loads(path.read_bytes())  # written by the parent process
    prepared = timed = None
    while True:
        setting, variant, weigh = connection.recv()
        try:
            if timed is None or prepared != (setting, variant):
                timed = contender.prepare(task, X, y, setting, **variant)
                prepared = setting, variant
            before = None
            if weigh:
                with suppress(OSError):
                    Path("/proc/self/clear_refs").write_text("5")
                    before = _resident("VmRSS")
            connection.send(None)
            began = time.perf_counter()
            answer = timed()
            seconds = time.perf_counter() - began
            connection.send(Trial(seconds, answer, before and _resident("VmHWM") - before))
        except Exception as error:
            connection.send(RuntimeError(f"{type(error).__name__}: {error}"[:200]))


def _context() -> Any:
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    modules = [contender.module for contender in CONTENDERS if contender.installed]
    shared = [module for module in modules if module not in _NEVER_SHARED]
    context.set_forkserver_preload([__name__, "numba", *shared])
    return context


class Worker:
    def __init__(self, contender: Contender, task: Task, path: Path) -> None:
        context = _context()
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, contender, task, path))
        self._process.start()
        theirs.close()

    def _receive(self, seconds: float) -> Any:
        if not self._connection.poll(seconds):
            raise Overrun
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError("its process died") from None
        if isinstance(message, Exception):
            raise message
        return message

    def run(
        self, setting: float, variant: dict[str, Any], limit: float, weigh: bool = False
    ) -> Trial:
        self._connection.send((setting, variant, weigh))
        self._receive(_SETUP_SECONDS)
        trial: Trial = self._receive(limit)
        return trial

    def close(self) -> None:
        with suppress(AttributeError, OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
