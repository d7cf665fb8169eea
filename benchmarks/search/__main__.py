"""`make bench-search`. It exits 1 if the sharing of dollars misses a target."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.search import engineers, parents


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-search ARGS=...", description=__doc__)
    parser.add_argument("bounds", nargs="*", type=int, metavar="SEED", help="the arguments of range()")
    parser.add_argument("--only", choices=["engineers", "variants", "parents"], help="run one part")
    arguments = parser.parse_args()
    try:
        seeds = range(*arguments.bounds) if arguments.bounds else None
    except (TypeError, ValueError):
        parser.error("the seeds are STOP, or START STOP")
    if seeds is not None and len(seeds) < 2:
        parser.error("it takes at least two seeds")

    has_met_targets = True
    with ProcessPoolExecutor() as pool:
        if arguments.only in (None, "engineers"):
            has_met_targets = engineers.report_worlds(seeds or engineers.SEEDS, pool)
        if arguments.only in (None, "variants"):
            engineers.report_variants(seeds or engineers.SEEDS, pool)
        if arguments.only in (None, "parents"):
            parents.report(seeds or parents.SEEDS, pool)
    return 0 if has_met_targets else 1


if __name__ == "__main__":
    sys.exit(main())
