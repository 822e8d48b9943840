"""Ratios, and whether they meet their targets."""

import math
import statistics
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from dualgap.benchmarks.runner import Entry, Result
from dualgap.benchmarks.targets import TARGETS, rivals_of
from dualgap.solvers.results.tables import duration


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


class Lead(NamedTuple):
    """A rival's time over ours. If the rival never got there, the ratio is a lower bound."""

    workload: str
    ours: Entry
    rival: Entry

    @property
    def ratio(self) -> float:
        return self.rival.seconds / self.ours.seconds if self.ours.reached else 0.0

    def __str__(self) -> str:
        return f"{'' if self.rival.reached else '> '}{times(self.ratio)}"


def leads(result: Result, rival: str = "peer") -> list[Lead]:
    """Against the fastest of that role or name. A CVXPY route meets the textbook model on its solver."""
    # A failure of ours stays in, and counts as a loss.
    entries = {
        e.contender: e for e in result.entries if e.error is None or e.role in ("ours", "route")
    }
    if result.group == "cvxpy":
        pairs = [(f"dualgap {solver}", f"textbook {solver}") for solver in ("osqp", "clarabel")]
        return [
            Lead(result.name, entries[ours], entries[theirs])
            for ours, theirs in pairs
            if ours in entries and theirs in entries
        ]
    peers = [e for e in entries.values() if rival in (e.role, e.contender)]
    if "dualgap" not in entries or not peers:
        return []
    # A rival that was stopped early might have been the fastest, so its bound counts too.
    fastest = min(peers, key=lambda entry: (entry.seconds, not entry.reached))
    return [Lead(result.name, entries["dualgap"], fastest)]


def shown_time(entry: Entry) -> str:
    if entry.error is not None:
        return f"failed: {entry.error}"
    if entry.reached and entry.role == "default":
        return f"{duration(entry.seconds)} (ends {entry.accuracy:.0e} off)"
    if entry.reached:
        return duration(entry.seconds)
    got = f"reached {entry.accuracy:.0e}" if math.isfinite(entry.accuracy) else "no answer"
    return f"over {duration(entry.seconds)} ({got})"


LEAD_HEADER = ["workload", "size", "dualgap", "fastest rival", "its time", "lead"]
TARGET_HEADER = ["group", "sets", "bounds", "least", "target", "geometric mean", "target", "met"]
ENTRY_HEADER = ["contender", "time to 1e-6", "setting", "peak MB"]


def lead_rows(results: Sequence[Result]) -> list[list[str]]:
    return [
        [result.name, f"{result.rows:,} x {result.columns:,}", shown_time(lead.ours),
         lead.rival.contender, shown_time(lead.rival), str(lead)]
        for result in results
        for rival in rivals_of(result.group) if rival != "LIBSVM"  # it is among the peers
        for lead in leads(result, rival)
    ]  # fmt: skip


def entry_rows(result: Result) -> list[list[str]]:
    return [
        [
            e.contender,
            shown_time(e),
            " ".join([f"{e.setting:.0e}", *(f"{k}={v}" for k, v in e.variant.items())])
            if e.setting
            else "",
            "-" if e.megabytes is None else f"{e.megabytes:.0f}",
        ]
        for e in sorted(result.entries, key=lambda e: (not e.reached, e.seconds))
    ]


def target_rows(results: Sequence[Result]) -> list[list[str]]:
    """Sets that were held out from tuning have rows of their own."""
    rows = []
    for target, held_out in product(TARGETS, (False, True)):
        group = [r for r in results if (r.group, r.held_out) == (target.group, held_out)]
        if found := [lead for result in group for lead in leads(result, target.rival)]:
            least = min(found, key=lambda lead: lead.ratio)
            mean = statistics.geometric_mean([max(lead.ratio, 1e-9) for lead in found])
            bounds = sum(not lead.rival.reached for lead in found)
            met = least.ratio >= target.every_set and mean >= target.geometric_mean
            rows.append([
                f"{target.title}, held out" if held_out else target.title, str(len(found)),
                str(bounds), str(least), f"{target.every_set:.3g}x",
                f"> {times(mean)}" if bounds else times(mean), f"{target.geometric_mean:.3g}x",
                "yes" if met else "NO",
            ])  # fmt: skip
    return rows
