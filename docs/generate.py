"""Writes reference.md and sources.md from the docstrings. Run it after changing one."""

import ast
import inspect
import re
import textwrap
from operator import attrgetter
from pathlib import Path

import dualgap as dg
import dualgap.benchmarks

DOCS = Path(__file__).parent
NOTE = "<!-- Written by generate.py, from the docstrings. -->"
SECTIONS = {
    "Problems": "Logistic Multinomial HardMarginSVM SoftMarginSVM KernelSVM ZeroOneSVM "
    "LeastSquares RegressionSVM NoveltySVM Problem Problem.to_cvxpy Problem.with_C",
    "Penalties": "L2 L1 ElasticNet GroupLasso",
    "Solving and checking": "solve path cross_validate certify compare verify register from_cvxpy",
    "Results": "Solution Solution.predict Solution.decision_function Solution.distance "
    "Solution.summary Solution.covariance Solution.save load Status Certificate Ensemble "
    "Comparison CrossValidation SolveWarning InfeasibleError",
    "Estimators": "LogisticRegression LogisticRegressionCV LinearSVC SVC SVR OneClassSVM",
    "Extending": "Loss Penalty check",
    "Plots": " ".join(f"plot.{name}" for name in dg.plot.__all__),
    "Benchmarks": "benchmarks.benchmark",
}
RESULTS = (dg.Solution, dg.Status, dg.Certificate, dg.Ensemble, dg.Comparison, dg.CrossValidation)
NEVER_CALLED = (*RESULTS, dg.SolveWarning, dg.InfeasibleError, dg.Loss, dg.Penalty)


def signature(name, member):
    if member in NEVER_CALLED:
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    text = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    ")
    return textwrap.indent(text, "    ")


def markdown(docstring):
    """Each numpydoc section becomes a list."""
    prose, *sections = re.split(r"\n\w+\n-{3,}\n", docstring)
    entries = []
    for entry in re.split(r"\n(?=\S)", "\n".join(sections).strip()) if sections else ():
        head, _, body = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        described = ". ".join(part for part in (kind, " ".join(body.split())) if part)
        entries.append(f"- `{names}`: {described}".rstrip(": "))
    return "\n\n".join(filter(None, [prose.strip(), "\n".join(entries)]))


def reference():
    parts = ["# Reference", NOTE, "[Notation](notation.md) explains the symbols."]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            member = attrgetter(name)(dualgap)
            parts += [f"### {name}", signature(name, member), markdown(inspect.getdoc(member))]
    return "\n\n".join(filter(None, parts)) + "\n"


def citations(path):
    """The docstrings' sentences that give a year."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            text = " ".join((ast.get_docstring(node) or "").split())
            for sentence in re.split(r"(?<=\.) (?=[A-Z])", text):
                if re.search(r"[ (](19|20)\d\d[,;)]|, (19|20)\d\d\.", sentence):
                    yield sentence.replace("|", r"\|")


def sources():
    lines = ["# Sources", "", NOTE, "", "| File | What it follows |", "|---|---|"]
    for folder in ("problems", "solvers"):
        for path in sorted((DOCS.parent / folder).rglob("*.py"), key=Path.as_posix):
            name = path.relative_to(DOCS.parent).as_posix()
            if cited := " ".join(citations(path)):
                lines.append(f"| [{name.partition('/')[2]}](../{name}) | {cited} |")
    return "\n".join(lines) + "\n"


PAGES = {"reference.md": reference, "sources.md": sources}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), "utf-8")
