"""The progress bar of a long solve, or of many."""

import math
import sys
import threading
import time
from typing import Any

_QUIET_SECONDS = 1.0  # shorter work shows no bar


class Progress:
    """Shown when asked for, or on a terminal once the work has taken a while."""

    def __init__(self, tol: float, verbose: bool) -> None:
        self._tol, self._verbose, self._started = tol, verbose, time.perf_counter()
        self._bar: Any = None

    def show(self, step: str, iterations: int, gap: float | None) -> None:
        """The bar fills with the digits of accuracy gained."""
        if gap is not None and 0 <= gap < math.inf and self._open():
            digits = math.log(max(gap, self._tol)) / math.log(min(self._tol, 0.5))
            self.show_share(digits, f"{step}, iteration {iterations}, gap {gap:.1e}")

    def show_share(self, share: float, text: str) -> None:
        if self._open():
            self._bar.n = min(max(share, 0.0), 1.0)
            self._bar.set_postfix_str(text, refresh=False)
            self._bar.update(0)

    def _open(self) -> bool:
        if self._bar is None and (self._verbose or self._worth_showing()):
            from tqdm import tqdm

            layout = "dualgap {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=1.0, bar_format=layout, leave=self._verbose, miniters=0)
        return self._bar is not None

    def _worth_showing(self) -> bool:
        slow = time.perf_counter() - self._started >= _QUIET_SECONDS
        return slow and sys.stderr is not None and sys.stderr.isatty()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Tally:
    """One bar for many fits, which may run in several threads."""

    def __init__(self, tol: float, verbose: bool, fits: int) -> None:
        self.tol, self._fits, self._done = tol, fits, 0.0
        self._progress, self._lock = Progress(tol, verbose), threading.Lock()

    def add(self, fits: float, text: str) -> None:
        with self._lock:
            self._done += fits
            self._progress.show_share(self._done / self._fits, text)

    def close(self) -> None:
        """A thread that is still stopping must not open the bar again."""
        with self._lock:
            self._progress.close()
            self._progress = _Unseen(self.tol, verbose=False)


class Portion(Progress):
    """One fit's part of a `Tally`."""

    def __init__(self, tally: Tally, label: str) -> None:
        super().__init__(tally.tol, verbose=False)
        self._tally, self._label, self._share = tally, label, 0.0

    def show_share(self, share: float, text: str) -> None:
        share = min(max(share, self._share), 1.0)
        self._tally.add(share - self._share, f"{self._label}, {text}")
        self._share = share

    def _open(self) -> bool:
        return True


class _Unseen(Progress):
    def _open(self) -> bool:
        return False
