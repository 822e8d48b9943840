"""The `dualgap` command, and the files that it reads."""

from dualgap.cli.run import main

__all__ = ["main"]
