"""Prints the table of docs/benchmarks.md. It exits 1 if a target is missed."""

import argparse
import os
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.overhead import calls, candidates, cluster, delays, tools, trees
from benchmarks.overhead.rig import Rig
from benchmarks.overhead.server import serving

PARTS = {
    part.__name__: part
    for part in (
        *(calls.dispatch, delays.start, candidates.candidate, candidates.growth, candidates.lanes),
        *(delays.gateway, calls.guards, tools.tools, trees.trees, cluster.cluster),
    )
}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("--peers", required=True, type=os.path.abspath, help="the Python that has the peers")
parser.add_argument("--proxy", required=True, type=os.path.abspath, help="the one that has LiteLLM's proxy")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
given = parser.parse_args()
most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
print("| Measure | Result | Target | Met |\n|---|---|---|---|")
missed = False
# Under .cache and not /tmp, which may be memory, where a commit costs nothing.
with TemporaryDirectory(dir=Path(".cache").resolve()) as scratch, serving() as server:
    for name in given.only:
        for row in PARTS[name](Rig(server, Path(scratch), given.peers, given.proxy)):
            verdict = {True: "Yes", False: "**No**", None: ""}[row.met]
            print(f"| {row.measure} | {row.result} | {row.target} | {verdict} |", flush=True)
            missed |= row.met is False
sys.exit(missed)
