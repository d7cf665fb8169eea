"""How a report's time grows from a ledger of a thousand attempts to one of a million.

Each run has 1,000 attempts over three hours, in nine roles, and 500 candidates. Entries are written through
the ledger's own functions.
"""

import sqlite3
import time
from contextlib import closing
from io import StringIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import dashboard
from harness.contracts.envelopes.research import ENVELOPES
from harness.errors import Failure, FailureKind
from harness.ledger import accounts, candidates, runs
from harness.ledger.accounts import CallLabel, Settlement, Usage
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.reader import reading
from harness.ledger.scope import Scope
from harness.ledger.store import DATABASE, Ledger
from harness.reports.formats import write_report
from harness.reports.views.report import Report

RUNS_IN_LARGE_LEDGER = 1000
ATTEMPTS_PER_RUN = 1000
ATTEMPTS_PER_FAILURE = 20
ATTEMPTS_PER_CANDIDATE = 2
ATTEMPTS_PER_PROMOTION = 200
ROLES = list(ENVELOPES)[:9]
MODELS = ["model-0", "model-1", "model-2"]
SETTINGS = {"direction": "maximize", "sandbox": "bubblewrap", "format": "harness"}
RUN_CAP_NANOS = 10**12
RESERVED_NANOS = 10**7
BASE_COST_NANOS = 10**6
CLOCK_START = 1.7e9
SECONDS_PER_CLOCK_READING = 4
TIMINGS = 5


def add_attempt(db: sqlite3.Connection, run_id: str, number: int) -> None:
    """Record one billed attempt. Some are written off as malformed."""
    label = CallLabel(
        step=f"lane/1/generation/{number}",
        role=ROLES[number % len(ROLES)],
        provider="openrouter",
        model=MODELS[number % len(MODELS)],
        attempt=1,
    )
    reservation_id = accounts.reserve(
        db, run_id, label, cap_ids=[accounts.run_cap_id(run_id)], amount=RESERVED_NANOS, request=b""
    )
    assert isinstance(reservation_id, int)
    usage = Usage(input_tokens=1000, output_tokens=100)
    accounts.settle(db, reservation_id, Settlement("billed", BASE_COST_NANOS + number, usage))
    if number % ATTEMPTS_PER_FAILURE == 0:
        accounts.write_off(db, [reservation_id], "malformed", "It was not JSON.")
        failure = Failure(link="openrouter:a", attempt=1, kind=FailureKind.MALFORMED, detail="Not JSON.")
        runs.record_failure(db, run_id, label.step, label.role, failure)


def add_candidate(db: sqlite3.Connection, run_id: str, number: int) -> None:
    """Record one valid candidate. A few are promoted."""
    is_promoted = number % ATTEMPTS_PER_PROMOTION == 0
    candidate = Candidate(
        id=f"{run_id}-1.{number}",
        run_id=run_id,
        lineage="",
        lane=1,
        generation=number,
        role="engineer",
        author="openrouter:model-0",
        score=number,
        reached=Milestone.VALID,
        status=CandidateStatus.PROMOTED if is_promoted else CandidateStatus.NOT_BETTER,
        rank=number + 1 if is_promoted else None,
        started_at=time.time(),  # the field's default reads the real clock
    )
    candidates.save(db, candidate)


def add_run(db: sqlite3.Connection, run_id: str) -> None:
    runs.start(db, run_id, runs.NewRun("research", "/task", RUN_CAP_NANOS, settings=SETTINGS))
    baseline = Candidate(f"{run_id}-0", run_id, lineage="", status=CandidateStatus.BASELINE, score=0, rank=0)
    baseline.started_at = time.time()
    candidates.save(db, baseline)
    for number in range(ATTEMPTS_PER_RUN):
        add_attempt(db, run_id, number)
        if number % ATTEMPTS_PER_CANDIDATE == 0:
            add_candidate(db, run_id, number)
    runs.finish(db, run_id, "completed", "it was done")


def fill_ledger(folder: Path, run_count: int) -> None:
    """Create a ledger of finished runs, on a clock that moves on each time that it is read."""
    Ledger(folder).database.close()
    clock = count(CLOCK_START, SECONDS_PER_CLOCK_READING)
    with closing(sqlite3.connect(folder / DATABASE)) as db, patch("time.time", clock.__next__):
        db.row_factory = sqlite3.Row
        for number in range(run_count):
            with db:
                add_run(db, f"run{number}")


def time_report(folder: Path, scope: Scope) -> float:
    """Return the seconds that a report takes, as the best of several timings."""
    timings = []
    for _ in range(TIMINGS):
        started = time.perf_counter()
        with reading(folder) as reader:
            write_report(Report(reader, scope), "table", StringIO())
        timings.append(time.perf_counter() - started)
    return min(timings)


def main() -> None:
    with TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        large = Path(scratch, "large")
        fill_ledger(small, run_count=1)
        fill_ledger(large, run_count=RUNS_IN_LARGE_LEDGER)
        in_small = time_report(small, Scope(run_id="run0"))
        in_large = time_report(large, Scope(run_id="run0"))
        whole = time_report(large, Scope())
    print(f"One run: {in_small:.3f} s in the small ledger, {in_large / in_small:.2f} times in the large")
    print(f"The whole ledger of a million: {whole:.2f} s, which is {whole / in_small:.0f} times one run")
    dashboard.main()


if __name__ == "__main__":
    main()
