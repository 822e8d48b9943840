"""The result of `compare`, and how it is shown."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dualgap.problems.problem import Problem
from dualgap.problems.support.arrays import Array
from dualgap.solvers.results import tables
from dualgap.solvers.results.solution import Solution

LEGEND = """\
objective   the model's, recomputed from the data: an upper bound on the optimum
dual        the dual objective of its multipliers: a lower bound
gap         their difference, relative to the objective
unpolished  the gap of an outside solver's own answer, before any native method finished it
verdict     against the reference, which is the route with the smallest gap
iterations  as each solver counts them
rows        how many rows the solver was last shown, which is fewer if they were screened
compile     the part of the time that CVXPY took to compile the program
time        of the whole route, less any compiling by Numba
|Δw|        the distance of w from the reference's
max |Δf|    the largest difference from the reference's score on a training row
SVs         support vectors
slackness   the share of the gap that is due to broken complementary slackness"""


class Row(NamedTuple):
    """One route. Distances are from the route with the smallest gap."""

    route: str
    status: str
    objective: float
    gap: float
    unpolished_gap: float | None
    seconds: float
    coef_distance: float
    decision_difference: float
    support_vectors: int | None
    complementarity: float
    verdict: str
    dual: float
    iterations: int
    rows: int
    compile_seconds: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. `Comparison.legend` defines the printed columns.

    Attributes
    ----------
    agree : bool
        Whether two or more routes besides the baselines are certified and have the same model,
        and each outside solver's own answer confirms its program. A `sample` can stand in for
        routes that were skipped.
    solutions : dict
        The Solution of each route.
    margins : dict
        Each route's f(x) on the training rows, times y for two classes.
    skipped : dict
        The reason for each route that was not taken.
    sample : Comparison or None
        The same check on some of the rows, where CVXPY could not take them all.
    """

    problem: Problem
    solutions: dict[str, Solution]
    margins: dict[str, Array]
    skipped: dict[str, str]
    rows: list[Row]
    reference: str
    agree: bool
    notes: list[str]
    sample: "Comparison | None" = None
    legend = LEGEND

    @property
    def disagree(self) -> bool:
        """Whether some route is at fault, as opposed to there being too few to compare."""
        own = any(row.verdict == "DISAGREES" for row in self.rows)
        return own or (self.sample is not None and self.sample.disagree)

    def to_frame(self) -> Any:
        """The table as a pandas frame, with a row for each route."""
        import pandas as pd

        frame = pd.DataFrame(self.rows, columns=Row._fields).set_index("route")
        for name, reason in self.skipped.items():
            frame.loc[name, ["status", "verdict"]] = "skipped", reason
        return frame

    def _ending(self) -> str:
        where = "" if self.sample is None else " on the sample"
        if self.agree:
            return f"The routes agree{where}."
        if self.disagree:
            return "The routes DO NOT agree."
        if any(row.verdict == "unchecked" for row in (self.sample or self).rows):
            return "No route is at fault, but not every program was checked."
        return "Nothing was cross-checked."

    def _tables(self, title: str) -> list[tuple[str, list[list[str]], list[str], list[str]]]:
        """The answers, and then the effort and the differences."""
        answers = [
            [
                row.route, row.status, f"{row.objective:.9g}", f"{row.dual:.9g}", f"{row.gap:.0e}",
                _or_dash(row.unpolished_gap, "{:.0e}".format), row.verdict,
            ]
            for row in self.rows
        ]  # fmt: skip
        efforts = [
            [
                row.route, f"{row.iterations:,}", f"{row.rows:,}",
                _or_dash(row.compile_seconds, tables.duration), tables.duration(row.seconds),
                f"{row.coef_distance:.0e}", f"{row.decision_difference:.0e}",
                _or_dash(row.support_vectors, str), f"{row.complementarity:.0e}",
            ]
            for row in self.rows
        ]  # fmt: skip
        notes = [f"{name}: skipped, {reason}" for name, reason in self.skipped.items()]
        first = ["route", "status", "objective", "dual", "gap", "unpolished", "verdict"]
        second = ["route", "iterations", "rows", "compile", "time", "|Δw|", "max |Δf|", "SVs"]
        return [
            (title, answers, first, []),
            ("", efforts, [*second, "slackness"], notes + self.notes),
        ]

    def _shown(self, render: Any) -> list[str]:
        shown = self._tables(repr(self.problem))
        if self.sample is not None:
            shown += self.sample._tables(f"A sample of the rows: {self.sample.problem!r}")
        shown[-1][-1].append(self._ending())
        return [render(*table) for table in shown]

    def __repr__(self) -> str:
        return "\n".join(self._shown(tables.text))

    def _repr_html_(self) -> str:
        return "".join(self._shown(tables.html))


def _or_dash(value: Any, show: Any) -> str:
    return "-" if value is None else str(show(value))
