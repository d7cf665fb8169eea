"""Using idle cores to build the leader's code again and again, each time from the best output so far.

No model is called, and nothing here is a candidate: `lane.py` decides when a gain becomes one. Each
build is in the journal, from which a resume takes the best output and the count of misses.
"""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.aio import uninterrupted
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.journal import StepKind
from harness.ledger.outputs import output_of, with_output
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.output_builds import OutputBuilds, StoredBuild
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Program, fingerprint

_MAX_MISSES = 20
_MISSES_WITHOUT_PAUSE = 4
_MAX_AT_ONCE = 16
_POLL_SECONDS = 0.25
_NOT_TURNED_DOWN = (
    CandidateStatus.UNFINISHED,
    CandidateStatus.AWAITING_APPROVAL,
    CandidateStatus.PROMOTED,
    CandidateStatus.REVOKED,
    CandidateStatus.SUPERSEDED,
    CandidateStatus.DROPPED,
    CandidateStatus.REFUSED,
)


class Rebuild(StoredBuild):
    """One build in the journal. Only one that became the best has a commit."""

    leader_id: str
    """Whose code was built."""
    code: str
    """A fingerprint of that code."""
    started_at: float
    is_gain: bool
    """Whether it beat the output that it began from by `min_gain`. Any other build is a miss."""


@dataclass(frozen=True)
class BestRebuild:
    """The best output that rebuilds have found, with the code that wrote it."""

    build: Rebuild
    program: Program

    @property
    def score(self) -> float:
        return self.build.score or 0


class Rebuilder:
    """Builds for as long as that gains, and holds the best output."""

    def __init__(
        self,
        *,
        builds: OutputBuilds,
        leaderboard: Leaderboard,
        counterexamples: Counterexamples,
        records: Sequence[Candidate],
    ) -> None:
        """`records` is the lane's own list of candidates, so it always says how each of them stands."""
        self._best: BestRebuild | None = None
        self._builds = builds
        self._task = builds.evaluator.task
        self._leaderboard = leaderboard
        self._counterexamples = counterexamples
        self._records = records
        self._slots = min(builds.evaluator.spare_slots, _MAX_AT_ONCE) if self._task.settings.rebuild else 0
        self._start_times = defaultdict[str, list[float]](list)
        """By the code that was built."""
        self._misses = Counter[str]()
        """In a row, by the code that was built."""
        self._last_seconds = 0.0

    @property
    def best(self) -> BestRebuild | None:
        """None if there is none yet, or if what it came from has been turned down or revoked."""
        return self._best if self._best and self._is_usable(self._best.build) else None

    @property
    def has_slots(self) -> bool:
        return self._slots > 0

    @property
    def has_given_up(self) -> bool:
        """Whether the leader's code gets no more builds."""
        leader = self._leaderboard.best
        if any(record.leader_id == leader.id for record in self._turned_down()):
            return True
        return self._task.meets_target(self._best_score) or self._rounds_missed(leader) >= _MAX_MISSES

    def has_leaders_code(self, rebuild: BestRebuild) -> bool:
        return rebuild.build.code == _code_fingerprint(self._leaderboard.best)

    def builds_since(self, moment: float, best: BestRebuild) -> int:
        """Count the builds of the code that wrote `best`."""
        return sum(started_at > moment for started_at in self._start_times[best.build.code])

    async def restore(self) -> None:
        """Take up the builds from before a resume."""
        best = None
        for build in self._builds.run.journal.results_of(REBUILD, Rebuild):
            self._count(build)
            if self._is_usable(build) and not (best and self._task.beats(best.score or 0, build.score or 0)):
                best = build
        if best:
            self._best = BestRebuild(best, await self._builds.read(best))

    async def keep_building(self) -> None:
        """Build until cancelled."""
        async with asyncio.TaskGroup() as group:
            for _ in range(self._slots):
                group.create_task(self._build_in_one_slot())

    async def _build_in_one_slot(self) -> None:
        stop = self._builds.run.stop
        idle_since = time.monotonic()
        try:
            while not stop.is_set:
                if not self.has_given_up and time.monotonic() - idle_since >= self._pause_seconds:
                    await self._build_once(self._leaderboard.best)
                    idle_since = time.monotonic()
                await stop.sleep(_POLL_SECONDS)
        except Exception as error:
            stop.set(error)

    @property
    def _pause_seconds(self) -> float:
        """The time of one build for each miss in a row after the first few."""
        misses = self._rounds_missed(self._leaderboard.best)
        return max(0, misses - _MISSES_WITHOUT_PAUSE) * self._last_seconds

    async def _build_once(self, leader: ScoredCandidate) -> None:
        started_at = time.time()
        to_beat = self._best_score
        parent = self.best if self.best and self._task.beats(to_beat, leader.score) else leader
        start = with_output(leader.program, output_of(parent.program))
        built = await self._builds.evaluator.build_if_idle(start, self._counterexamples.cases)
        if built is None:
            return
        program, measurement = built
        score = to_beat if measurement.score is None else measurement.score

        async def store() -> Rebuild:
            is_better = self._becomes_best(measurement.score, _code_fingerprint(leader))
            kept = measurement if is_better else measurement.model_copy(update={"log": ""})
            stored = await self._builds.store(program if is_better else {}, kept, leader.record.commit_id)
            return Rebuild(
                **dict(stored),
                leader_id=leader.id,
                code=_code_fingerprint(leader),
                started_at=started_at,
                is_gain=self._task.is_worth_judging(score, to_beat),
            )

        async def take_in() -> None:
            journal = self._builds.run.journal
            build = await journal.step(StepKind.BUILD, REBUILD, secrets.token_hex(), Rebuild, store)
            self._count(build)
            if self._is_usable(build) and self._becomes_best(build.score, build.code):
                self._best = BestRebuild(build, program)

        await uninterrupted(take_in())

    def _becomes_best(self, score: float | None, code: str) -> bool:
        """Whether a build becomes the best: it scores more, or as much with a newer leader's code."""
        if score is None or not self._task.beats(score, self._leaderboard.best.score):
            return False
        if self.best is None or self._task.beats(score, self.best.score):
            return True
        is_newer = code == _code_fingerprint(self._leaderboard.best) != self.best.build.code
        return is_newer and score == self.best.score

    @property
    def _best_score(self) -> float:
        """The leader's score, or the best rebuild's if that is better."""
        score = self._leaderboard.best.score
        return self.best.score if self.best and self._task.beats(self.best.score, score) else score

    def _rounds_missed(self, leader: ScoredCandidate) -> int:
        """Count the misses in a row for each slot, so that a larger machine searches for as long."""
        return self._misses[_code_fingerprint(leader)] // max(self._slots, 1)

    def _count(self, build: Rebuild) -> None:
        self._start_times[build.code].append(build.started_at)
        self._last_seconds = build.seconds
        self._misses[build.code] = 0 if build.is_gain else self._misses[build.code] + 1

    def _turned_down(self) -> list[Candidate]:
        """The candidates that failed a check or a judge, or whose costly step was denied."""
        return [record for record in self._records if record.status not in _NOT_TURNED_DOWN]

    def _is_usable(self, build: Rebuild) -> bool:
        """Whether a build has an output that cannot have come from one that was turned down or revoked."""
        led = [leader.record for leader in self._leaderboard.ever_led.values()]
        revoked = [record for record in led if record.status == CandidateStatus.REVOKED]
        turned_down = self._turned_down()
        bad_leader_ids = {*(each.id for each in revoked), *(each.leader_id for each in turned_down)}
        # While a candidate is being judged, builds go on from its output, under the leader before it.
        bad_outputs = [*turned_down, *(each for each in revoked if each.role == REBUILD)]
        is_later = all(each.ended_at and build.started_at > each.ended_at for each in bad_outputs)
        is_current = bool(build.commit) and build.scorer == self._task.scorer
        return is_current and is_later and build.leader_id not in bad_leader_ids


def _code_fingerprint(leader: ScoredCandidate) -> str:
    return fingerprint(leader.code)
