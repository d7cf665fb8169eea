"""The `evaluate` tool of a research role: trying out its copy, and telling it what happened.

What it is told is no score. A candidate is measured again afterwards, on seeds that are never used here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.adapters.agent_options import Evaluation
from harness.contracts.edits import BadEditError
from harness.files import File
from harness.research.evaluation.counterexamples import CaseResults, sort_cases
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_builds import OutputBuilds
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.evaluation.seeds import try_out_seed
from harness.research.prompts.rendering import render_prompt
from harness.research.prompts.withholding import shown_feedback, shown_metrics, shown_output
from harness.research.task.definition import Program
from harness.research.task.edit_rules import apply_changes
from harness.text import clip, format_score
from harness.workspace.changes import FileChanges

_FEEDBACK_LIMIT = 4000
_TAKES_NO_CASES = Evaluation(text="Nothing was run, since this task takes no cases. Give none.")


@dataclass(frozen=True, kw_only=True)
class TryOut:
    """Evaluates programs for one call to a role."""

    evaluator: Evaluator
    parent: ScoredCandidate
    """What the program's score is shown beside."""
    counterexamples: Sequence[str]
    """The cases that every candidate must pass."""
    controls: Sequence[ScoredCandidate]
    """A role's own case is a proper input only if one of these passes it."""

    async def proposal(
        self, draft: Mapping[str, File], changes: FileChanges, cases: Sequence[str]
    ) -> Evaluation:
        """Evaluate a proposer's copy: the parent, with the `draft` that it began from and its `changes`."""
        try:
            program = apply_changes(self.evaluator.task, self.parent.program, {**draft, **changes})
        except BadEditError as error:
            return _no_proposal(error)
        return await self._evaluate(program, cases)

    async def built_proposal(
        self,
        builds: OutputBuilds,
        step: str,
        draft: Mapping[str, File],
        changes: FileChanges,
        cases: Sequence[str],
    ) -> Evaluation:
        """Like `proposal`, where the output is the answer. A gain is kept under `step`."""
        try:
            program = apply_changes(self.evaluator.task, self.parent.program, {**draft, **changes})
        except BadEditError as error:
            return _no_proposal(error)
        if cases and not self.evaluator.task.settings.cases:
            return _TAKES_NO_CASES
        if failure := await self.evaluator.tests.find_failure(None, program):
            return self._describe(Measurement(outcome="invalid", seed=0, feedback=failure), CaseResults())
        program = await builds.carried_on(step, program)
        built, measurement = await builds.try_out(
            step, program, self.counterexamples, to_beat=self.parent.score
        )
        if cases and measurement.outcome == "valid":
            return await self._evaluate(built, cases)
        return self._describe(measurement, None if cases else CaseResults())

    async def candidate(self, program: Program, changes: FileChanges, cases: Sequence[str]) -> Evaluation:
        """Evaluate a candidate for a judge, whatever the judge has done to its copy."""
        evaluation = await self._evaluate(program, cases)
        note = "This is the candidate itself, without your changes to the copy.\n" if changes else ""
        return Evaluation(text=note + evaluation.text, measurements=evaluation.measurements)

    async def _evaluate(self, program: Program, cases: Sequence[str]) -> Evaluation:
        if cases and not self.evaluator.task.settings.cases:
            return _TAKES_NO_CASES
        seed = try_out_seed()
        if not cases:
            return await self._evaluate_beside_parent(program, seed)
        measured: dict[tuple[int, tuple[str, ...]], Measurement] = {}

        async def measure(subject: Program, batch: Sequence[str]) -> Measurement:
            key = (id(subject), tuple(batch))
            if key not in measured:
                self.evaluator.check_not_interrupted()
                # A control may fail a counterexample that was found after its time.
                known = self.counterexamples if subject is program else []
                measured[key] = await self.evaluator.try_out(subject, [*known, *batch], seed)
            return measured[key]

        cases = list(dict.fromkeys(cases))
        measurement = await measure(program, cases)
        if measurement.outcome == "valid":
            return self._describe(measurement, CaseResults(passed=cases))
        without_cases = await measure(program, [])
        if without_cases.outcome != "valid":
            return self._describe(without_cases, None)
        try:
            results = await sort_cases(
                cases,
                on_candidate=partial(measure, program),
                on_controls=[partial(measure, control.program) for control in self.controls],
                plain_seconds=without_cases.seconds,
            )
        except EliminatedError:  # the scorer crashed on what the program made of a case
            return self._describe(measurement, CaseResults())
        failed = results.fatal or results.unusable
        return self._describe(await measure(program, failed[:1]) if failed else measurement, results)

    async def _evaluate_beside_parent(self, program: Program, seed: int) -> Evaluation:
        """Measure a noisy parent too, since the machine's drift would pass for the role's gain or loss."""
        self.evaluator.check_not_interrupted()
        is_paired = not (self.parent.is_exact or self.evaluator.is_slow(self.parent.measurement))
        measurement, *parent = await self.evaluator.try_out_beside(
            program, [self.parent.program] if is_paired else [], self.counterexamples, seed
        )
        return self._describe(measurement, CaseResults(), parent[0].score if parent else None)

    def _describe(
        self, measurement: Measurement, results: CaseResults | None, paired_score: float | None = None
    ) -> Evaluation:
        """`results` is None if the program fails even without the role's cases."""
        task = self.evaluator.task
        parent_score = self.parent.score if paired_score is None else paired_score
        text = render_prompt(
            "evaluation.j2",
            outcome=measurement.outcome,
            score=format_score(measurement.score or 0),
            parent_score=format_score(parent_score),
            is_paired=paired_score is not None,
            keeps_output=task.keeps_output,
            failed_tests=bool(task.settings.test) and not measurement.seconds,  # they run before any step
            is_noisy=not self.parent.is_exact,
            seconds=f"{measurement.seconds:.2f}",
            feedback=clip(shown_feedback(task, measurement), _FEEDBACK_LIMIT),
            output="" if measurement.build_failed else shown_output(task, measurement),
            results=results,
        )
        if measurement.score is None:
            return Evaluation(text=text)
        measurements = shown_metrics(task, measurement) | {"score": format_score(measurement.score)}
        merit = task.gain(measurement.score, parent_score)
        return Evaluation(text=text, measurements=measurements, merit=merit)


def _no_proposal(error: BadEditError) -> Evaluation:
    return Evaluation(text=f"Nothing was run, since this could not be a proposal: {error}")
