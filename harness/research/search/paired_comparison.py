"""Measuring a candidate and the leader in pairs, and putting each new pair to the test."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from harness.ledger.journal import StepKind
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement, average
from harness.research.evaluation.noise import Noise
from harness.research.evaluation.paired_test import PAIRS_THAT_SHOW_NOISE, PairedTest
from harness.research.evaluation.rounds import Rounds
from harness.research.evaluation.significance import MIN_PAIRS
from harness.research.search.challenge import Challenge
from harness.runtime.context import RunContext


class _KnownNoise(BaseModel):
    """What was known before the pairs. It is journalled, so that a resume comes to the same verdict."""

    noise: Noise
    leader_score: float
    leader_repeats: int


@dataclass(kw_only=True)
class PairedComparison:
    """The pairs of one challenge. The first two show how long they take, and so how many are planned."""

    challenge: Challenge
    rounds: Rounds
    evaluator: Evaluator
    run: RunContext
    _known: _KnownNoise | None = field(default=None, init=False)

    @property
    def count(self) -> int:
        return len(self.rounds.measurements[self.challenge.candidate])

    @property
    def is_slow(self) -> bool:
        return self.count > 0 and self._test.planned < PAIRS_THAT_SHOW_NOISE

    @property
    def is_candidate_ahead(self) -> bool:
        return self.rounds.pairs(self.challenge.candidate, self.challenge.leader).is_ahead

    async def measure_pair(self) -> bool | None:
        """Measure one more pair, and return whether the gain is real. None asks for another."""
        count_before = self.count
        await self.rounds.measure_next()
        if self.count == count_before or self.count < MIN_PAIRS:
            return None
        if self.is_slow and self._known is None:
            self._known = await self._recall_noise()

        challenge = self.challenge
        pairs = self.rounds.pairs(challenge.candidate, challenge.leader, self._noise())
        return self._test.verdict(pairs)

    def candidate_mean(self) -> Measurement:
        """Return the candidate's mean over the pairs, beside the leader's."""
        return self.rounds.mean(self.challenge.candidate, beside=[self.challenge.leader], noise=self._noise())

    @property
    def _test(self) -> PairedTest:
        # The least of two, since a program's first evaluation may include a build.
        seconds = max(
            min(measurement.seconds for measurement in measurements[:MIN_PAIRS])
            for measurements in self.rounds.measurements.values()
        )
        confirm_seconds = self.evaluator.task.settings.confirm_seconds
        return PairedTest.for_evaluations(seconds, confirm_seconds, tried=self.challenge.tried)

    async def _recall_noise(self) -> _KnownNoise:
        leader = self.challenge.leader

        async def look_up() -> _KnownNoise:
            noise = self.evaluator.known_noise()
            return _KnownNoise(
                noise=noise, leader_score=leader.score, leader_repeats=leader.measurement.repeats
            )

        step = f"{self.challenge.step}/noise"
        scorer = self.evaluator.task.scorer
        return await self.run.journal.step(StepKind.KNOWN_NOISE, step, scorer, _KnownNoise, look_up)

    def _noise(self) -> Noise | None:
        """Pool what was known with how much each program has varied since. Only slow pairs need it.

        So a leader that was held up in every pair shows as noise, and not as a gain.
        """
        if self._known is None:
            return None
        candidate = self.challenge.candidate
        earlier = {
            candidate: (candidate.score, candidate.measurement.repeats),
            self.challenge.leader: (self._known.leader_score, self._known.leader_repeats),
        }
        parts = [self._known.noise]
        for program, (earlier_score, earlier_repeats) in earlier.items():
            mean = average(self.rounds.measurements[program])
            score = mean.score or 0
            parts.append(Noise.within(mean=score, error=mean.error, repeats=mean.repeats))
            parts.append(Noise.between((earlier_score, score), (earlier_repeats, mean.repeats)))
        return Noise.pooled(parts)
