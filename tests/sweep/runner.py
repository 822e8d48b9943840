"""Runs a range of seeds from the command line."""

import argparse
import time
import traceback
from collections import Counter
from pathlib import Path

import dask
from threadpoolctl import threadpool_limits


def main(draw, check):
    """Prints each false claim or crash, then counts by outcome. Returns the exit code."""
    parser = argparse.ArgumentParser(description="Check the seeds from START up to STOP.")
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument(
        "--show", nargs="+", default=[], help="also print seeds with these outcomes"
    )
    parser.add_argument("--traceback", action="store_true")
    given = parser.parse_args()
    counts, began = Counter(), time.process_time()
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        for seed in range(given.start, given.stop):
            case, detail = None, ""
            try:
                case = draw(seed)
                outcome = check(case)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                ours = Path(__file__).parents[1] in Path(place.filename).parents
                outcome, detail = "FALSE", str(error)
                if not (ours and isinstance(error, AssertionError)):
                    outcome = "CRASH"
                    detail = f"{error!r} at {Path(place.filename).name}:{place.lineno}"
                if given.traceback:
                    traceback.print_exc()
            counts[outcome] += 1
            if outcome in ("FALSE", "CRASH", *given.show):
                print(seed, outcome, *detail.split(), f"[{case}]", flush=True)
    total = max(counts.total(), 1)
    for outcome, count in counts.most_common():
        print(f"{outcome:16}{count:8,}{count / total:8.2%}")
    print(f"{1e3 * (time.process_time() - began) / total:.1f} ms of CPU a problem")
    return int(counts["FALSE"] + counts["CRASH"] > 0)
