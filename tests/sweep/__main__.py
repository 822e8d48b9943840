"""The long sweep: python -m tests.sweep START STOP."""

from tests.sweep import cases, claims, runner

raise SystemExit(runner.main(cases.draw, claims.check))
