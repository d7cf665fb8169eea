"""Confirming a gain: measuring it again, on seeds that had no part in finding it.

If both scores seem exact, the candidate must give the same score on every fresh seed, and the leader must
still give its own. Otherwise the two are measured in pairs, for the test in `paired_test.py`.
"""

import statistics
import time
from dataclasses import dataclass, field, replace

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.fresh_seeds import FreshSeeds
from harness.research.evaluation.measurement import Measurement, scores_of
from harness.research.evaluation.outliers import collapsed_scores
from harness.research.evaluation.paired_test import planned_pairs
from harness.research.evaluation.rounds import Participant, Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.search.challenge import Challenge
from harness.research.search.leader_monitor import LeaderMonitor
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.paired_comparison import PairedComparison
from harness.research.task.definition import Task

_PAIRS_TO_GET_AHEAD = 3
_STEADINESS_CHECKS_OF_BASELINE = 2
# A leader whose score seems exact is measured again for its first few challengers, and after that
# as often as it can be for a twentieth of the time.
_CHALLENGERS_THAT_CHECK_LEADER = 4
_EVALUATIONS_BETWEEN_CHECKS = 20


@dataclass(kw_only=True)
class Confirmation:
    """Decides, by measurement alone, whether a candidate really beats a leader."""

    task: Task
    evaluator: Evaluator
    leaderboard: Leaderboard
    monitor: LeaderMonitor
    _leader_checked_at: float = field(default=0, init=False)

    async def is_promising(self, challenge: Challenge) -> bool:
        """Whether a candidate is worth confirming.

        One that seems to lose may have met a hard seed or a busy machine. So before it is turned down, an
        exact leader may be measured on the same seed, and a noisy one is measured beside it in pairs.
        """
        candidate = challenge.candidate
        leader = challenge.leader
        if self.task.origin and _stages_run(candidate) < _stages_run(leader):
            return False  # an early stage's score is on another scale
        if self.task.beats(candidate.score, leader.score):
            return True

        if leader.is_exact:
            if not self._claim_leader_check(challenge):
                return False
            same_seed = await self.monitor.measure(
                leader,
                cases=challenge.cases,
                step=f"{challenge.step}/screen/leader",
                seed=candidate.measurement.seed,
            )
            if same_seed.score is None or self.task.beats(candidate.score, same_seed.score):
                return True
            await self.monitor.check_drift(leader, [same_seed], challenge.step)
            if leader.is_exact:
                return False
        return await self._gets_ahead(_attempt_against(challenge, leader))

    def expected_seconds(self, challenge: Challenge) -> float:
        """About how long it takes to confirm a gain that is real."""
        seconds = challenge.candidate.measurement.seconds
        programs = 1 if challenge.leader.is_exact else 2
        return programs * seconds * planned_pairs(seconds, self.task.settings.confirm_seconds)

    async def confirm(self, challenge: Challenge, leader: ScoredCandidate) -> None:
        """Give the challenge's candidate its confirmed score against `leader`, or eliminate it.

        If that leader is revoked meanwhile, the confirmation starts again against the new best.
        """
        candidate = challenge.candidate
        measurement = None
        while measurement is None:
            if leader.record.status == CandidateStatus.REVOKED:
                leader = self.leaderboard.best
            attempt = _attempt_against(challenge, leader)
            seeds = self._fresh_seeds(attempt)
            if await self._is_exact_gain(attempt, seeds):
                measurement = candidate.measurement
            else:
                measurement = await self._confirm_in_pairs(attempt, seeds)

        measurement = measurement.model_copy(
            update={"seeds": candidate.measurement.seeds + len(seeds.passed)}
        )
        challenge.candidate = replace(candidate, measurement=measurement)
        challenge.candidate.record_score(self.task)

    def _claim_leader_check(self, challenge: Challenge) -> bool:
        """Whether an exact leader is due to be measured again. If so, the wait for the next check begins."""
        seconds_waited = time.monotonic() - self._leader_checked_at
        seconds_between_checks = _EVALUATIONS_BETWEEN_CHECKS * challenge.leader.measurement.seconds
        if challenge.tried > _CHALLENGERS_THAT_CHECK_LEADER and seconds_waited < seconds_between_checks:
            return False
        self._leader_checked_at = time.monotonic()
        return True

    async def _is_exact_gain(self, challenge: Challenge, seeds: FreshSeeds) -> bool:
        """Whether the candidate gives its score on every fresh seed, and the leader still gives its own."""
        candidate = challenge.candidate
        leader = challenge.leader
        if not (candidate.is_exact and leader.is_exact):
            return False
        while not seeds.are_enough:
            if self.leaderboard.best is not leader:
                self.leaderboard.require_better_score(candidate, leader)
            await seeds.measure_next()
            if seeds.passed and seeds.passed[-1].score != candidate.score:
                return False
        return await self._is_leader_steady(challenge)

    async def _is_leader_steady(self, challenge: Challenge) -> bool:
        """Whether the leader still gives its score. If not, the machine may have made the gain."""
        leader = challenge.leader
        checks = _STEADINESS_CHECKS_OF_BASELINE if leader.record.status == CandidateStatus.BASELINE else 1
        for number in range(checks):
            step = f"steady/{challenge.step}/{number}"
            measurement = await self.monitor.measure(leader, cases=challenge.cases, step=step)
            if measurement.score not in (None, leader.score):
                return False
        return True

    async def _gets_ahead(self, challenge: Challenge) -> bool:
        """Whether a candidate that began behind gets ahead before the test gives up on it.

        These are the confirmation's own first pairs, which it then finds in the journal.
        """
        comparison = self._comparison(challenge, self._fresh_seeds(challenge))
        while True:
            verdict = await comparison.measure_pair()
            if challenge.leader.record.status == CandidateStatus.REVOKED:
                return True
            if verdict is None and comparison.count < (1 if comparison.is_slow else _PAIRS_TO_GET_AHEAD):
                continue
            if comparison.is_candidate_ahead and verdict is not False:
                return True
            if verdict is False or comparison.is_slow:  # slow pairs get no further chance
                await self._check_drift(challenge, comparison.rounds)
                return False

    async def _confirm_in_pairs(self, challenge: Challenge, seeds: FreshSeeds) -> Measurement | None:
        """Return the candidate's mean beside the leader's, or eliminate it. None if the leader is revoked."""
        candidate = challenge.candidate
        comparison = self._comparison(challenge, seeds)
        rounds = comparison.rounds
        gain_holds = None
        while gain_holds is None:
            gain_holds = await comparison.measure_pair()
            if challenge.leader.record.status == CandidateStatus.REVOKED:
                return None

        seeds.passed += rounds.measurements[candidate]
        while gain_holds and not seeds.are_enough:  # a slow leader has used up the pairs' time
            await seeds.measure_next()

        objection = self._describe_collapse(challenge, rounds, seeds)
        if not objection and not gain_holds:
            objection = self._describe_no_gain(challenge, rounds)
            # The mean adds to what is known of the noise, and marks the program as free to be tried again.
            replace(candidate, measurement=comparison.candidate_mean()).record_score(self.task)
        if objection:
            await self._check_drift(challenge, rounds)
            raise EliminatedError(CandidateStatus.UNCONFIRMED, objection)
        return comparison.candidate_mean()

    async def _check_drift(self, challenge: Challenge, rounds: Rounds) -> None:
        await self.monitor.check_drift(
            challenge.leader, rounds.measurements[challenge.leader], challenge.step
        )

    def _describe_collapse(self, challenge: Challenge, rounds: Rounds, seeds: FreshSeeds) -> str | None:
        """Say that the candidate is far worse on some seed, if it is."""
        scores = scores_of([challenge.candidate.measurement, *seeds.passed])
        leader_scores = rounds.scores(challenge.leader)
        maximize = self.task.settings.direction == "maximize"
        collapses = collapsed_scores(scores, leader_scores, maximize=maximize)
        if not collapses:
            return None
        leader_mean = statistics.mean(leader_scores)
        return (
            f"on some seeds it is far worse: {collapses[0]:.6g}, where the leader has about {leader_mean:.6g}"
        )

    def _describe_no_gain(self, challenge: Challenge, rounds: Rounds) -> str:
        scores = rounds.scores(challenge.candidate)
        mean = statistics.mean(scores)
        leader_mean = statistics.mean(rounds.scores(challenge.leader))
        description = f"on {len(scores)} fresh seeds it scores {mean:.6g} to the leader's {leader_mean:.6g}"
        if self.task.beats(mean, leader_mean):
            description += ", and noise could explain that, so it may be tried again"
        return description

    def _fresh_seeds(self, challenge: Challenge) -> FreshSeeds:
        return FreshSeeds(self.evaluator, challenge.candidate, cases=challenge.cases, step=challenge.step)

    def _comparison(self, challenge: Challenge, seeds: FreshSeeds) -> PairedComparison:
        participants = [
            Participant(candidate=challenge.candidate, on_failure=seeds.handle_failure),
            self.monitor.participant(challenge.leader, cases=challenge.cases, step_suffix="/leader"),
        ]
        rounds = Rounds(self.evaluator, participants, cases=challenge.cases, step=f"{challenge.step}/pair")
        return PairedComparison(
            challenge=challenge, rounds=rounds, evaluator=self.evaluator, run=self.monitor.run
        )


def _attempt_against(challenge: Challenge, leader: ScoredCandidate) -> Challenge:
    return replace(challenge, leader=leader, step=f"{challenge.step}/confirm/{leader.id}")


def _stages_run(candidate: ScoredCandidate) -> str:
    """Return how many stages of another tool's evaluator the candidate went through, as its metric says."""
    return candidate.measurement.metrics.get("stages_run", "")
