"""Runs a command, prints its report or a one-line error, and gives the exit code."""

import io
import json
import os
import sys
import warnings
from collections.abc import Sequence

import dualgap as dg
from dualgap.cli.options import build_parser
from dualgap.problems.support import compile_clock
from dualgap.solvers.results.tables import finite_or_none


def _complain(message: object) -> None:
    print("dualgap:", *str(message).split(), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command on these arguments, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # reports and labels are not ASCII
        sys.stdout.reconfigure(encoding="utf-8")
    arguments = build_parser().parse_args(argv)
    from dualgap.cli.commands import COMMANDS  # after --help, which needs no pandas

    try:
        with warnings.catch_warnings(), compile_clock.announcing():
            warnings.showwarning = lambda message, *_, **__: _complain(message)
            code, text, facts = COMMANDS[arguments.command](arguments)
        if arguments.json or text:
            print(json.dumps(finite_or_none(facts)) if arguments.json else text)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except MemoryError as error:
        _complain(f"Out of memory. {error} Use fewer rows, columns or classes.")
        return 2
    except (
        ValueError,
        TypeError,
        OSError,
        LookupError,
        OverflowError,
        ModuleNotFoundError,
    ) as error:
        _complain(error)
        infeasible = isinstance(error, dg.InfeasibleError)
        if infeasible and arguments.json:
            print(json.dumps({"status": "infeasible", "objective": None, "gap": None}))
        return 3 if infeasible else 2
    return int(code)
