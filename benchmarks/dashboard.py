"""How the size and time of each of the dashboard's pages grow from 500 candidates to 50,000.

Each ledger holds one run that is still going, on 16 lanes, with a candidate every four seconds. Each
has two calls and a measurement. One call in twenty is malformed. Gains grow rarer as a search goes on, so
every candidate whose number is a power of two is promoted. A page is timed as the part that an update
fetches, in CPU seconds, through the whole application but with no socket.
"""

import asyncio
import json
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx

from harness.dashboard.app import dashboard_app
from harness.errors import Failure, FailureKind
from harness.events.log import open_log
from harness.events.types import PhaseStarted
from harness.files import File
from harness.ledger import accounts, candidates, runs
from harness.ledger.accounts import CallLabel, Settlement, Usage
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.journal import StepKind
from harness.ledger.store import DATABASE, Ledger

SMALL = 500
LARGE = 50_000
LIMIT = 1.5
LANES = 16
SECONDS_PER_CANDIDATE = 4
CALLS_PER_FAILURE = 20
TIMINGS = 15
RUN = "bench"
TOKEN = "token"
SETTINGS = {
    "direction": "maximize",
    "sandbox": "bubblewrap",
    "format": "harness",
    "width": LANES,
    "target": 20,
    "engineers": ["engineer", "second"],
}
OUTCOMES = [*[CandidateStatus.NOT_BETTER] * 14, *[CandidateStatus.INVALID] * 5, CandidateStatus.KILLED]
PROGRAM = "def double(n):\n    return n + n\n" * 50


class Search:
    """Writes a made-up search into a ledger, through the ledger's own functions."""

    def __init__(self, db: sqlite3.Connection, commits: tuple[str, str]) -> None:
        self._db = db
        self._random = Random(0)
        self._calls = count(1)
        original, self._commit = commits
        runs.start(db, RUN, runs.NewRun("research", "/task", 10**15, settings=SETTINGS))
        self._leader = Candidate(
            f"{RUN}-0", RUN, "", commit_id=original, status=CandidateStatus.BASELINE, score=1, rank=0
        )
        self._leader.started_at = time.time()
        candidates.save(db, self._leader)

    def add_candidate(self, number: int) -> Candidate:
        lane = number % LANES + 1
        generation = number // LANES + 1
        is_promoted = number.bit_count() == 1
        status = CandidateStatus.PROMOTED if is_promoted else self._random.choice(OUTCOMES)
        is_judged = status in (CandidateStatus.PROMOTED, CandidateStatus.KILLED)
        score = (self._leader.score or 0) + (1 if is_judged else -self._random.random())
        candidate = Candidate(
            id=f"{RUN}-{lane}.{generation}",
            run_id=RUN,
            lineage="",
            parent_id=self._leader.id,
            leader_id=self._leader.id,
            commit_id=self._commit,
            lane=lane,
            generation=generation,
            role=self._random.choice(["engineer", "second"]),
            author="openrouter:model",
            idea=f"Unroll the inner loop {number:06} times, so that the carry is worked out once a block.",
            status=status,
            score=None if status == CandidateStatus.INVALID else round(score, 6),
            reached=Milestone.CONFIRMED if is_judged else Milestone.VALID,
            rank=number.bit_length() if is_promoted else None,
            started_at=time.time() - self._random.uniform(1, LANES * SECONDS_PER_CANDIDATE),
        )
        for role in (str(candidate.role), "falsifier" if is_judged else "analyst"):
            self._add_call(f"{candidate.step}/{role}", role)
        result = json.dumps({"outcome": "valid", "seed": number, "score": score})
        self._db.execute(
            """INSERT INTO steps (run_id, name, input_hash, kind, result, finished_at)
               VALUES (?, ?, '', ?, ?, ?)""",
            (RUN, f"{candidate.step}/evaluate", StepKind.MEASUREMENT, result, time.time()),
        )
        candidates.save(self._db, candidate)
        if is_promoted:
            self._leader = candidate
        return candidate

    def _add_call(self, step: str, role: str) -> None:
        label = CallLabel(step=step, role=role, provider="openrouter", model="model", attempt=1)
        reservation = accounts.reserve(self._db, RUN, label, [accounts.run_cap_id(RUN)], 10**8, b"Do better.")
        assert isinstance(reservation, int)
        cost = self._random.randrange(10**6, 10**7)
        accounts.settle(self._db, reservation, Settlement("billed", cost, Usage(1000, 100), reply=b"{}"))
        if next(self._calls) % CALLS_PER_FAILURE == 0:
            accounts.write_off(self._db, [reservation], "malformed", "It was not JSON.")
            failure = Failure(
                link="openrouter:model", attempt=1, kind=FailureKind.MALFORMED, detail="Not JSON."
            )
            runs.record_failure(self._db, RUN, step, role, failure)


@contextmanager
def live_search(folder: Path, size: int) -> Iterator[None]:
    """Fill a new ledger with a search that has reached `size` candidates, and keep it alive for a block."""
    with Ledger(folder) as ledger, ledger.live_run(None, RUN):
        original = asyncio.run(ledger.repository.commit("a", None, {"a.py": File(PROGRAM.encode())}, ""))
        changed = asyncio.run(ledger.repository.commit("b", original, {"a.py": File(b"pass\n")}, ""))
        now = time.time() - size * SECONDS_PER_CANDIDATE
        with (
            closing(sqlite3.connect(folder / DATABASE)) as db,
            db,
            patch("time.time", lambda: now),
            open_log(ledger.run_folder(RUN), RUN, rehearsal=False) as log,
        ):
            db.row_factory = sqlite3.Row
            search = Search(db, (original, changed))
            for number in range(1, size + 1):
                now += SECONDS_PER_CANDIDATE
                candidate = search.add_candidate(number)
                log(PhaseStarted(phase="engineer", lane=candidate.lane, generation=candidate.generation))
        yield


def addresses(size: int) -> dict[str, str]:
    """Return the address of each page to time. Lists are opened at their start, and half way through."""
    middle = size // 2
    return {
        "Overview": "/",
        "Overview of the task": "/?task=/task",
        "Overview of all runs": "/?all",
        "Overview of the last 20 minutes": "/?since=20m",
        "Progress": "/progress",
        "Progress, zoomed": f"/progress?from={middle}&to={middle + 200}",
        "Candidates": "/candidates",
        "Candidates, half way": f"/candidates?after={middle}",
        "Candidates by score, a late page": "/candidates?sort=score&after=129",
        "Candidates by cost, half way": f"/candidates?sort=cost&after={middle}",
        "Candidates by time taken": "/candidates?sort=seconds",
        "Candidates of a task by score": "/candidates?task=/task&sort=score",
        "Candidates that were invalid": "/candidates?outcome=invalid",
        "Candidates not better, by score": "/candidates?outcome=not_better&sort=score",
        "Candidates of one proposer": "/candidates?role=second",
        "Candidates with a common word": "/candidates?q=carry",
        "Candidates with a word that none has": "/candidates?q=absent",
        "Calls": "/calls",
        "Calls by cost, half way": f"/calls?sort=cost&after={size}",
        "Calls of one role": "/calls?role=second",
        "Calls with faults": "/calls?with=faults",
        "Calls with a word that none has": "/calls?q=absent",
        "Money": "/money",
        "Runs": "/runs",
        "A candidate": f"/show/{RUN}-1.17",
        "A call": "/show/200",
    }


@dataclass(frozen=True)
class PageCost:
    """What it takes to serve a page."""

    size: int
    seconds: float


async def fetch(client: httpx.AsyncClient, address: str) -> PageCost:
    started = time.process_time()
    reply = await client.get(address)
    seconds = time.process_time() - started
    return PageCost(len(reply.raise_for_status().content), seconds)


def client_of(ledger: Path) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(dashboard_app(ledger, TOKEN)),
        base_url="http://localhost",
        headers={"authorization": f"Bearer {TOKEN}", "x-fragment": "1"},
    )


async def compare(small_ledger: Path, large_ledger: Path) -> None:
    print(f"{'Page':38}{'kB':>6}{'kB':>6}{'ratio':>7}{'ms':>7}{'ms':>7}{'ratio':>7}")
    async with client_of(small_ledger) as small, client_of(large_ledger) as large:
        for (name, in_small), in_large in zip(
            addresses(SMALL).items(), addresses(LARGE).values(), strict=True
        ):
            # In turn, so that a busy spell of the machine falls on both.
            pairs = [(await fetch(small, in_small), await fetch(large, in_large)) for _ in range(TIMINGS)]
            before, after = (
                PageCost(costs[-1].size, statistics.median(cost.seconds for cost in costs))
                for costs in zip(*pairs, strict=True)
            )
            size_ratio = after.size / before.size
            time_ratio = after.seconds / before.seconds
            print(
                f"{name:38}{before.size / 1000:6.0f}{after.size / 1000:6.0f}{size_ratio:7.2f}"
                f"{before.seconds * 1000:7.1f}{after.seconds * 1000:7.1f}{time_ratio:7.2f}"
                f"{'  MISS' if max(size_ratio, time_ratio) > LIMIT else ''}"
            )


def main() -> None:
    print(f"The dashboard at {SMALL:,} and at {LARGE:,} candidates. A ratio over {LIMIT} is a miss.")
    with TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        large = Path(scratch, "large")
        with live_search(large, LARGE), live_search(small, SMALL):
            asyncio.run(compare(small, large))


if __name__ == "__main__":
    main()
