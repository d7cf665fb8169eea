"""Deciding whether a new run starts from an earlier run's promotion, or from the user's own program."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from harness.errors import FailClosedError
from harness.events.stream import warn
from harness.ledger import candidates
from harness.ledger.candidates import Candidate
from harness.ledger.outputs import is_stored_output, output_of
from harness.research.evaluation.estimate import estimate
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import is_at_fault
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_builds import OutputBuilds
from harness.research.evaluation.rounds import Participant, Rounds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.significance import CLEAR_GAIN_IN_STANDARD_ERRORS, is_clear_gain
from harness.research.task.definition import Program, Task
from harness.runtime.context import RunContext

_MAX_ESTIMATES = 3


@dataclass(frozen=True, kw_only=True)
class EarlierBestFinder:
    """Measures earlier promotions again, since the scorer, the cases or the machine may have changed."""

    task: Task
    run: RunContext
    evaluator: Evaluator
    cases: list[str]
    _dropped_ids: set[str] = field(default_factory=set, init=False)

    async def best_start(self, original: ScoredCandidate, promotions: Sequence[Candidate]) -> ScoredCandidate:
        """Return the best of the `original` and the `promotions`, which are listed the latest first."""
        return await self._best_of(original, await self._find_contenders(promotions))

    async def _find_contenders(self, latest_first: Sequence[Candidate]) -> list[ScoredCandidate]:
        """Return the latest promotion that still passes, and the best by stored score that does.

        Both compete, because stored scores may be from another scorer.
        """
        maximize = self.task.settings.direction == "maximize"
        best_first = sorted(latest_first, key=lambda record: record.score or 0, reverse=maximize)
        measured: dict[str, ScoredCandidate | None] = {}
        for order in (latest_first, best_first):
            for record in order:
                if record.id not in measured:
                    measured[record.id] = await self._measure(record)
                if measured[record.id]:
                    break
        return [contender for contender in measured.values() if contender]

    async def _measure(self, record: Candidate) -> ScoredCandidate | None:
        """Score an earlier promotion, or return None if it no longer passes."""
        if not self._changed_only_editable_files(record):
            warn("an earlier best changed a file that is no longer editable", candidate=record.id)
            return None
        program: Program = self.run.ledger.repository.read(
            str(record.commit_id), self.task.is_part_of_program
        )
        if self.task.keeps_output and not output_of(program):  # it is from before the output was the answer
            builds = OutputBuilds(self.evaluator, self.run)
            program, build = await builds.build(f"baseline/{record.id}/build", program, self.cases)
            if build.build_failed:
                await self._drop(record, build)
                return None
        has_same_scorer = record.scorer == self.task.scorer
        if not has_same_scorer and (
            failure := await self.evaluator.tests.find_failure(f"baseline/{record.id}", program)
        ):
            warn("an earlier best no longer passes", candidate=record.id, detail=failure)
            return None
        for number in range(_MAX_ESTIMATES):  # a crash is no verdict, so then it is measured again
            step = f"baseline/{record.id}/try/{number}"
            measurement = await estimate(self.evaluator, step, program, self.cases)
            if measurement.outcome == "valid":
                if has_same_scorer:
                    measurement.seeds += record.seeds
                return ScoredCandidate(record, program, measurement)
            if await is_at_fault(self.evaluator, step, program, self.cases, measurement):
                await self._drop(record, measurement)
                return None
        if has_same_scorer:  # to go on would bury a gain that was paid for
            raise FailClosedError(
                f"the earlier best, {record.id}, cannot be measured: {measurement.feedback}"
            )
        await self._drop(record, measurement)
        return None

    def _changed_only_editable_files(self, record: Candidate) -> bool:
        its_original = self.run.database.read(candidates.ever_led, record.run_id)[0]
        changed = self.run.ledger.repository.changed(str(its_original.commit_id), str(record.commit_id))
        return all(is_stored_output(path) or self.task.may_edit(path) for path in changed)

    async def _best_of(self, original: ScoredCandidate, contenders: list[ScoredCandidate]) -> ScoredCandidate:
        """Return the first contender, unless another program beats it by more than luck could."""
        programs = [*contenders, original]
        if not contenders or all(candidate.is_exact for candidate in programs):
            return min(programs, key=lambda candidate: self.task.gain(original.score, candidate.score))
        if self.evaluator.is_slow(original.measurement):  # they have only just been measured, in turn
            return reduce(self._keep_unless_beaten, programs)

        participants = [
            Participant(
                candidate=candidate,
                step_suffix=f"/{candidate.id}",
                on_failure=None if candidate is original else partial(self._handle_failure, candidate),
            )
            for candidate in programs
        ]
        rounds = Rounds(self.evaluator, participants, cases=self.cases, step=f"baseline/pair/{len(programs)}")
        while not rounds.are_enough:
            await rounds.measure_next()
            remaining = [contender for contender in contenders if contender.id not in self._dropped_ids]
            if remaining != contenders:
                return await self._best_of(original, remaining)

        best = programs[0]
        for candidate in programs:
            candidate.measurement = rounds.mean(candidate, beside=[original])
            if is_clear_gain(rounds.gains(candidate, best)):
                best = candidate
        return best

    def _keep_unless_beaten(self, best: ScoredCandidate, other: ScoredCandidate) -> ScoredCandidate:
        error = math.hypot(best.measurement.error, other.measurement.error)
        is_beaten = self.task.gain(other.score, best.score) > CLEAR_GAIN_IN_STANDARD_ERRORS * error
        return other if is_beaten else best

    async def _handle_failure(self, contender: ScoredCandidate, failure: Measurement, step: str) -> None:
        if await is_at_fault(self.evaluator, step, contender.program, self.cases, failure):
            await self._drop(contender.record, failure)

    async def _drop(self, record: Candidate, failure: Measurement) -> None:
        """Rule out an earlier promotion for this run.

        It is revoked for good only by the scorer that passed it, since the user may go back to that one.
        """
        warn("an earlier best no longer passes", candidate=record.id, detail=failure.feedback)
        self._dropped_ids.add(record.id)
        if record.scorer == self.task.scorer:
            reason = f"it failed a fresh seed: {failure.why_not_valid}"
            await self.run.database.transact(candidates.revoke, record.id, reason)
