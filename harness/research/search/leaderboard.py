"""The record of who leads a run, and who has led it."""

import asyncio
from collections.abc import Sequence

from harness.events.stream import warn
from harness.ledger import candidates
from harness.ledger.candidates import CandidateStatus, Milestone
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.rounds import Participant, Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.text import format_score


class Leaderboard:
    """The succession of a run's leaders. It owns their records, and measures nothing itself.

    `Promoter` decides who joins it, and `LeaderMonitor` decides who is revoked.
    """

    def __init__(self, *, task: Task, run: RunContext, ever_led: Sequence[ScoredCandidate]) -> None:
        """`ever_led` is the user's own program, then any earlier run's best, then this run's promotions."""
        self.original = ever_led[0]
        """The user's own program."""
        self.ever_led = {leader.id: leader for leader in ever_led}
        """By id, with those that were revoked."""
        self.lock = asyncio.Lock()
        """Held to promote a candidate or to add counterexamples, so that neither misses the other."""
        self._task = task
        self._database = run.database
        self._leaders = [leader for leader in ever_led if leader.record.status != CandidateStatus.REVOKED]

    @property
    def leaders(self) -> list[ScoredCandidate]:
        """The leaders that have not been revoked, the earliest first."""
        return list(self._leaders)

    @property
    def best(self) -> ScoredCandidate:
        """The leader now."""
        return self._leaders[-1]

    @property
    def baseline(self) -> ScoredCandidate:
        """What the run started from: an earlier run's best if that still stands, or else the original."""
        starts = [leader for leader in self._leaders[:2] if leader.record.status == CandidateStatus.BASELINE]
        return starts[-1]

    @property
    def lineage(self) -> str:
        """The id shared by the runs that build on each other."""
        return self.original.record.lineage

    def require_better_score(self, candidate: ScoredCandidate, leader: ScoredCandidate) -> None:
        """Eliminate a candidate that does not beat the best, if both scores are exact.

        `leader` is the one that it set out to beat.
        """
        best = self.best
        if not (candidate.is_exact and best.is_exact) or self._task.beats(candidate.score, best.score):
            return
        if self._task.beats(candidate.score, leader.score):
            raise EliminatedError(CandidateStatus.SUPERSEDED, f"it beat {leader.id}, but not {best.id}")
        raise EliminatedError(CandidateStatus.NOT_BETTER, candidate.measurement.feedback)

    def require_min_gain(self, candidate: ScoredCandidate) -> None:
        """Eliminate a candidate that beats the best by too little to pay the judges for."""
        task = self._task
        best_score = candidate.score_beside(self.best)
        if task.beats(candidate.score, best_score) and not task.is_worth_judging(candidate.score, best_score):
            share = task.gain(candidate.score, best_score) / abs(best_score)
            detail = (
                f"its relative gain of {share:.3g} over {self.best.id} is less than min_gain, "
                f"{task.settings.min_gain:g}, so no judge was asked"
            )
            raise EliminatedError(CandidateStatus.NOT_BETTER, detail)

    def describe_target_met(self) -> str | None:
        """Say that the best meets the task's target, if it does."""
        target = self._task.settings.target
        if target is None or not self._task.meets_target(self.best.score):
            return None
        who = "the baseline already" if self.best is self.baseline else self.best.id
        return f"{who} meets the target of {format_score(target)}"

    async def add(self, candidate: ScoredCandidate) -> None:
        """Make a candidate the leader."""
        candidate.record.status = CandidateStatus.PROMOTED
        candidate.record.rank = len(self.ever_led)
        candidate.record.reached = Milestone.PROMOTED
        # Before the write, so that no lane measures the old best again meanwhile and moves the baseline.
        self._leaders.append(candidate)
        self.ever_led[candidate.id] = candidate
        await self.save_with_baseline(candidate)

    async def revoke(self, leader: ScoredCandidate, reason: str) -> None:
        """Take a leader off the board. If it was the best, the one before it leads again."""
        if leader not in self._leaders:  # another lane was first
            return
        self._leaders.remove(leader)
        if leader.record.status == CandidateStatus.BASELINE:
            self.original.record.rank = 0
        leader.record.status = CandidateStatus.REVOKED
        leader.record.detail = reason
        await self._database.transact(candidates.save, self.original.record, leader.record)
        warn("promotion revoked", candidate=leader.id, detail=reason)

    def set_measurement(self, leader: ScoredCandidate, measurement: Measurement) -> None:
        """Give a leader a new score, without saving it yet."""
        leader.measurement = measurement
        leader.record_score(self._task)

    def baseline_participants(self) -> list[Participant]:
        """Return the original and the baseline, to be measured in rounds beside another program."""
        return [
            Participant(candidate=self.original, step_suffix="/original"),
            Participant(candidate=self.baseline, step_suffix="/baseline"),
        ]

    def set_scores_from(self, rounds: Rounds) -> None:
        """Give each program in `rounds` its mean there, compared with the programs before it."""
        earlier: list[ScoredCandidate] = []
        for candidate in rounds.measurements:
            mean = rounds.mean(candidate, beside=earlier)
            self.set_measurement(candidate, mean.model_copy(update={"has_varied": True}))
            earlier.append(candidate)

    async def save(self, leader: ScoredCandidate) -> None:
        await self._database.transact(candidates.save, leader.record)

    async def save_with_baseline(self, leader: ScoredCandidate) -> None:
        """Save a leader in one commit with the original and the baseline, whose scores may have moved."""
        distinct = dict.fromkeys([self.original, self.baseline, leader])
        records = [candidate.record for candidate in distinct]
        await self._database.transact(candidates.save, *records)
