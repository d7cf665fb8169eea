"""Measuring a gain again, on seeds that had no part in finding it."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.fresh_seeds import FreshSeeds
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.rounds import Rounds
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate
from harness.research.evaluation.significance import FRESH_SEEDS, collapses, verdict
from harness.research.search.leaderboard import Leaderboard
from harness.research.task.model import Task

_REPEATS_OF_A_BASELINE = 2
# A leader whose score seems exact is measured again for its first few challengers, and after that
# as often as it can be for a twentieth of the time.
_CHALLENGERS_THAT_CHECK = 4
_EVALUATIONS_BETWEEN_CHECKS = 20


@dataclass
class Confirmation:
    task: Task
    evaluator: Evaluator
    leaderboard: Leaderboard
    _leader_checked_at: float = 0

    async def is_promising(
        self, entry: ScoredCandidate, leader: ScoredCandidate, cases: Sequence[str], tried: int, step: str
    ) -> bool:
        """Whether it is worth confirming. Before it loses, the leader may be measured on the same seed."""
        ours, theirs = (each.measurement.metrics.get("stages_run", "") for each in (entry, leader))
        if self.task.origin and ours < theirs:  # an early stage's score is on another scale
            return False
        if self.task.beats(entry.score, leader.score):
            return True
        if leader.measurement.is_exact and not self._is_check_due(leader, tried):
            return False
        found = await self._measure_leader(leader, cases, f"{step}/screen/leader", entry.measurement.seed)
        if found.score is None or self.task.beats(entry.score, found.score):
            return True
        await self.leaderboard.notice_drift(leader, [found], step)
        is_quick = leader.measurement.seconds * FRESH_SEEDS <= self.task.settings.confirm_seconds
        if leader.measurement.is_exact or not is_quick:
            return False
        seeds = FreshSeeds(self.task, self.evaluator, entry, cases, f"{step}/screen")
        rounds = self._pairs(entry, leader, cases, f"{step}/screen/pair", seeds)
        await rounds.add()  # one noisy pair is often wrong
        return all(gain > 0 for gain in rounds.gains(entry, leader))

    async def confirm(
        self, entry: ScoredCandidate, leader: ScoredCandidate, cases: Sequence[str], tried: int, step: str
    ) -> ScoredCandidate:
        """Gives it with the score that it has from now on, or eliminates it."""
        while True:
            if leader.record.status == CandidateStatus.REVOKED:
                leader = self.leaderboard.best
            name = f"{step}/confirm/{leader.record.id}"
            seeds = FreshSeeds(self.task, self.evaluator, entry, cases, name)
            if await self._is_exact_gain(entry, leader, cases, name, seeds):
                found: Measurement | None = entry.measurement
            else:
                found = await self._in_pairs(entry, leader, cases, tried, name, seeds)
            if found:
                found = found.model_copy(update={"seeds": entry.measurement.seeds + len(seeds.passed)})
                return ScoredCandidate(entry.record, entry.program, found).noted(self.task)

    def _is_check_due(self, leader: ScoredCandidate, tried: int) -> bool:
        waited = time.monotonic() - self._leader_checked_at
        if (
            tried > _CHALLENGERS_THAT_CHECK
            and waited < _EVALUATIONS_BETWEEN_CHECKS * leader.measurement.seconds
        ):
            return False
        self._leader_checked_at = time.monotonic()
        return True

    async def _is_exact_gain(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        cases: Sequence[str],
        step: str,
        seeds: FreshSeeds,
    ) -> bool:
        """Whether it gives its score on every fresh seed, and the leader still gives its own."""
        if not (entry.measurement.is_exact and leader.measurement.is_exact):
            return False
        while not seeds.are_enough:
            if self.leaderboard.best is not leader:
                self.leaderboard.require_better_score(entry, leader)
            await seeds.add()
            if seeds.passed and seeds.passed[-1].score != entry.score:
                return False
        return await self._is_steady(leader, cases, step)

    async def _is_steady(self, leader: ScoredCandidate, cases: Sequence[str], step: str) -> bool:
        """Whether the leader still gives its score. If not, the machine may have made the gain."""
        for number in range(
            _REPEATS_OF_A_BASELINE if leader.record.status == CandidateStatus.BASELINE else 1
        ):
            found = await self._measure_leader(leader, cases, f"steady/{step}/{number}")
            if found.score not in (None, leader.score):
                return False
        return True

    async def _in_pairs(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        cases: Sequence[str],
        tried: int,
        step: str,
        seeds: FreshSeeds,
    ) -> Measurement | None:
        """Its mean beside the leader's, if the gain holds. None if the leader is revoked meanwhile."""
        rounds = self._pairs(entry, leader, cases, f"{step}/pair", seeds)
        holds = None
        while holds is None or (holds and not rounds.are_enough):
            await rounds.add()
            if leader.record.status == CandidateStatus.REVOKED:
                return None
            if (decided := verdict(rounds.gains(entry, leader), tried)) is not None:
                holds = decided
        seeds.passed += rounds.measured[entry]
        while holds and not seeds.are_enough:  # a slow leader has used up the pairs' time
            await seeds.add()
        ours, theirs = (statistics.mean(rounds.scores(each)) for each in (entry, leader))
        scores = [found.score or 0 for found in (entry.measurement, *seeds.passed)]
        if worst := collapses(scores, rounds.scores(leader), self.task.beats(1, 0)):
            why = f"on some seeds it is far worse: {worst[0]:.6g}, where the leader has about {theirs:.6g}"
        elif not holds:
            pairs = len(rounds.measured[entry])
            why = f"on {pairs} fresh seeds it scores {ours:.6g} to the leader's {theirs:.6g}"
            why += ", and noise could explain that" if self.task.beats(ours, theirs) else ""
        else:
            return rounds.mean(entry, [leader])
        await self.leaderboard.notice_drift(leader, rounds.measured[leader], step)
        raise EliminatedError(CandidateStatus.UNCONFIRMED, why)

    def _pairs(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        cases: Sequence[str],
        step: str,
        seeds: FreshSeeds,
    ) -> Rounds:
        async def on_failure(who: ScoredCandidate, found: Measurement, name: str) -> None:
            if who is entry:
                await seeds.excuse(found, name)
            else:
                await self.leaderboard.notice_failure(leader, found, cases, name)

        return Rounds(self.task, self.evaluator, {entry: "", leader: "/leader"}, cases, step, on_failure)

    async def _measure_leader(
        self, leader: ScoredCandidate, cases: Sequence[str], step: str, seed: int | None = None
    ) -> Measurement:
        found = await self.evaluator.measure(step, leader.program, cases, seed)
        if found.outcome != "valid":
            await self.leaderboard.notice_failure(leader, found, cases, step)
        return found
