"""Checking that a leader still deserves its place, and revoking it if not.

| What is found | What follows |
|---|---|
| It fails a fresh seed or a new counterexample | It is revoked, unless the fault is not its own |
| Its score has moved by more than its noise | It is measured again, beside the baseline |
| The scorer has changed | Every leader is measured again |
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.events.stream import inform
from harness.ledger import candidates
from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.estimate import estimate
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import is_at_fault, is_real_failure
from harness.research.evaluation.measurement import Measurement, scores_of
from harness.research.evaluation.outliers import collapsed_scores
from harness.research.evaluation.rounds import Participant, Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import is_clear_gain
from harness.research.search.counterexamples import Counterexamples
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.definition import Task
from harness.runtime.context import RunContext

_DRIFT_IN_STANDARD_ERRORS = 4
_SLOW_DRIFT_FACTOR = 5
"""How much further a slow leader must drift, since it takes long to measure again."""


@dataclass(frozen=True, kw_only=True)
class LeaderMonitor:
    """Acts on new evidence about a leader: a failure, a drifting score, a counterexample or a new scorer."""

    task: Task
    run: RunContext
    evaluator: Evaluator
    leaderboard: Leaderboard
    counterexamples: Counterexamples
    _being_remeasured: set[ScoredCandidate] = field(default_factory=set, init=False)

    async def measure(
        self, leader: ScoredCandidate, *, cases: Sequence[str], step: str, seed: int | None = None
    ) -> Measurement:
        """Measure a leader once, and act on a failure."""
        measurement = await self.evaluator.measure(step, leader.program, cases, seed)
        if measurement.outcome != "valid":
            await self._handle_failure(leader, cases, measurement, step)
        return measurement

    def participant(
        self, leader: ScoredCandidate, *, cases: Sequence[str], step_suffix: str = ""
    ) -> Participant:
        """Return a leader as a participant in rounds, so that a failure there is acted on too."""
        on_failure = partial(self._handle_failure, leader, cases)
        return Participant(candidate=leader, step_suffix=step_suffix, on_failure=on_failure)

    async def check_drift(
        self, leader: ScoredCandidate, measurements: Sequence[Measurement], step: str
    ) -> None:
        """Measure the best again if these new measurements are further from its score than its noise."""
        known = leader.measurement
        noise = known.error * math.sqrt(1 + known.repeats / len(measurements))
        if known.error and self.evaluator.is_slow(known):  # its own few repeats may have agreed by chance
            deviation = self.evaluator.known_noise().deviation * abs(leader.score)
            noise = _SLOW_DRIFT_FACTOR * max(noise, deviation)
        drift = abs(statistics.mean(scores_of(measurements)) - leader.score)
        if drift > _DRIFT_IN_STANDARD_ERRORS * noise and leader is self.leaderboard.best:
            await self._remeasure_best(f"{step}/drift")

    async def add_counterexamples(self, cases: Sequence[str], *, killed: ScoredCandidate, step: str) -> None:
        """Store the cases that killed a candidate, and test the leader, which may have the same fault."""
        async with self.leaderboard.lock:
            for case in cases:
                await self.counterexamples.add(case, killed)
            await self.retest_best(step, reason=f"it fails what killed {killed.id}")

    async def retest_best(self, step: str, *, reason: str) -> None:
        """Revoke leaders, from the best down, until one passes every counterexample."""
        cases = self.counterexamples.cases
        while cases and self.leaderboard.best is not self.leaderboard.original:
            best = self.leaderboard.best
            measurement = await self.counterexamples.recheck(best, step)
            if not await is_real_failure(self.evaluator, f"{step}/recheck", best.program, cases, measurement):
                return
            await self._revoke_promotion(best, reason=reason, step=step)

    async def rescore(self, original_measurement: Measurement) -> None:
        """Measure the leaders by a changed scorer. Each stays only if it still beats the one before it.

        `original_measurement` is what the user's own program gets from the new scorer.
        """
        leaderboard = self.leaderboard
        previous: ScoredCandidate | None = None
        for leader in leaderboard.leaders:
            if leader.record.scorer != self.task.scorer:
                step = f"rescore/{leader.id}"
                if previous is None:
                    measurement = original_measurement
                else:
                    measurement = await estimate(
                        self.evaluator, step, leader.program, self.counterexamples.cases
                    )
                if measurement.outcome != "valid":
                    await leaderboard.revoke(leader, f"the changed scorer refuses it: {measurement.feedback}")
                    continue
                if previous and (failure := await self.evaluator.tests.find_failure(step, leader.program)):
                    await leaderboard.revoke(leader, f"it fails the changed tests: {failure}")
                    continue
                leaderboard.set_measurement(leader, measurement)
            if previous and not self.task.beats(leader.score, previous.score):
                await leaderboard.revoke(leader, f"by the changed scorer, it does not beat {previous.id}")
                continue
            await leaderboard.save(leader)
            previous = leader
        if self._is_best_a_noisy_gain():
            await self._remeasure_best("rescore")

    async def _handle_failure(
        self, leader: ScoredCandidate, cases: Sequence[str], failure: Measurement, step: str
    ) -> None:
        """Revoke a leader that has failed a fresh seed, unless the fault is the machine's or the seed's."""
        if leader is self.leaderboard.original:
            return
        if await is_at_fault(self.evaluator, step, leader.program, cases, failure):
            reason = f"it failed a fresh seed: {failure.why_not_valid}"
            await self._revoke_promotion(leader, reason=reason, step=step)

    async def _remeasure_best(self, step: str) -> None:
        """Score the best and the baseline afresh in the same rounds, unless the best changes meanwhile."""
        leaderboard = self.leaderboard
        best = leaderboard.best
        if best in self._being_remeasured:
            return
        cases = self.counterexamples.cases
        participants = [*leaderboard.baseline_participants(), self.participant(best, cases=cases)]
        rounds = Rounds(self.evaluator, participants, cases=cases, step=f"{step}/{best.id}")
        self._being_remeasured.add(best)
        try:
            while leaderboard.best is best and not rounds.are_enough:
                await rounds.measure_next()
        finally:
            self._being_remeasured.remove(best)
        if leaderboard.best is not best:
            return

        old_score = best.score
        leaderboard.set_scores_from(rounds)
        await leaderboard.save_with_baseline(best)
        inform("the leader's score has moved, so it was measured again", was=old_score, score=best.score)
        if self._is_worse_than_original(best, rounds):
            reason = "measured again, it is worse than the task's own program"
            await self._revoke_promotion(best, reason=reason, step=step)

    def _is_worse_than_original(self, leader: ScoredCandidate, rounds: Rounds) -> bool:
        original = self.leaderboard.original
        maximize = self.task.settings.direction == "maximize"
        collapses = collapsed_scores(rounds.scores(leader), rounds.scores(original), maximize=maximize)
        return len(collapses) > 1 or is_clear_gain(rounds.gains(original, leader))

    async def _revoke_promotion(self, leader: ScoredCandidate, *, reason: str, step: str) -> None:
        if leader.record.status == CandidateStatus.BASELINE:  # a copy of an earlier run's promotion
            await self.run.database.transact(candidates.revoke, leader.record.parent_id, reason)
        was_best = leader is self.leaderboard.best
        await self.leaderboard.revoke(leader, reason)
        if was_best and self._is_best_a_noisy_gain():
            # The baseline's score is from later rounds than the new best's.
            await self._remeasure_best(f"{step}/revoked")

    def _is_best_a_noisy_gain(self) -> bool:
        best = self.leaderboard.best
        return best is not self.leaderboard.original and not best.is_exact
