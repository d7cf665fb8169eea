"""How a report's time grows from a ledger of a thousand attempts to one of a million.

Each run has 1,000 attempts over three hours, in nine roles, and 500 candidates. Entries are written through
the ledger's own functions.
"""

import sqlite3
import time
from contextlib import closing
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from harness.contracts.envelopes.research import ENVELOPES
from harness.errors import Failure, FailureKind
from harness.ledger import accounts, candidates, runs
from harness.ledger.accounts import CallLabel, Settlement, Usage
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.reader import reading
from harness.ledger.scope import Scope
from harness.ledger.store import DATABASE, Ledger
from harness.reports.formats import write_report
from harness.reports.report import Report

ATTEMPTS_IN_A_RUN = 1000
ROLES = list(ENVELOPES)
SETTINGS = {"direction": "maximize", "sandbox": "bubblewrap", "format": "harness"}


def add_run(db: sqlite3.Connection, run_id: str) -> None:
    runs.start(db, run_id, runs.NewRun("research", "/task", 10**12, settings=SETTINGS))
    candidates.save(
        db, Candidate(f"{run_id}-0", run_id, "", status=CandidateStatus.BASELINE, score=0, rank=0)
    )
    for number in range(ATTEMPTS_IN_A_RUN):
        label = CallLabel(
            f"lane/1/generation/{number}", role := ROLES[number % 9], "openrouter", f"model-{number % 3}", 1
        )
        held = accounts.reserve(db, run_id, label, [accounts.run_cap_id(run_id)], 10**7, b"")
        assert isinstance(held, int)
        accounts.settle(db, held, Settlement("billed", 10**6 + number, Usage(1000, 100)))
        if number % 20 == 0:
            accounts.write_off(db, [held], "malformed", "It was not JSON.")
            runs.record_failure(
                db, run_id, label.step, role, Failure("openrouter:a", 1, FailureKind.MALFORMED, "Not JSON.")
            )
        if number % 2 == 0:
            made = Candidate(f"{run_id}-1.{number}", run_id, "", lane=1, generation=number, role="engineer")
            made.score = number
            made.reached = Milestone.VALID
            made.author = "openrouter:model-0"
            made.status, made.rank = (
                (CandidateStatus.NOT_BETTER, None) if number % 200 else (CandidateStatus.PROMOTED, number + 1)
            )
            candidates.save(db, made)
    runs.finish(db, run_id, "completed", "it was done")


def fill(folder: Path, run_count: int) -> None:
    Ledger(folder).database.close()
    clock = (1.7e9 + 4 * tick for tick in range(10**9))
    with closing(sqlite3.connect(folder / DATABASE)) as db, patch("time.time", clock.__next__):
        db.row_factory = sqlite3.Row
        for number in range(run_count):
            with db:
                add_run(db, f"run{number}")


def seconds_for(folder: Path, scope: Scope) -> float:
    """The best of five."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        with reading(folder) as reader:
            write_report(Report(reader, scope), "table", StringIO())
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        fill(small := Path(scratch, "small"), 1)
        fill(large := Path(scratch, "large"), 1000)
        among_few, among_many = (seconds_for(folder, Scope("run0")) for folder in (small, large))
        whole = seconds_for(large, Scope())
    print(f"One run: {among_few:.3f} s in the small ledger, {among_many / among_few:.2f} times in the large")
    print(f"The whole ledger of a million: {whole:.2f} s, which is {whole / among_few:.0f} times one run")
