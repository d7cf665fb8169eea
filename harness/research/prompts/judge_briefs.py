"""Building the briefs of the roles that decide on a confirmed candidate.

| Method | Template | Extends |
|---|---|---|
| `for_falsifier` | falsifier.j2 | |
| `with_coverage` | cases/coverage.j2 | the falsifier's |
| `with_request_for_cases` | cases/request.j2 | the falsifier's, for it alone |
| `for_reviewer` | reviewer.j2 | the falsifier's |
| `for_operator` | operator.j2 | the reviewer's |
| `with_notes` | judges_notes.j2 | any of those |
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.adapters.agent_options import AgentOptions
from harness.contracts.brief import Brief, list_problems
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.research import Attack, Review
from harness.ledger.case_reports import CaseReport
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.cases import Coverage, ask_for_cases, describe_coverage, describe_outcomes
from harness.research.prompts.changes import change_between
from harness.research.prompts.file_selection import MAX_READ_ONLY_BYTES
from harness.research.prompts.material import (
    TaskMaterial,
    format_measurements,
    measurements_of,
    with_versions,
)
from harness.research.prompts.outputs import show_output
from harness.research.prompts.rendering import render_prompt
from harness.research.task.definition import Program, fingerprint
from harness.research.task.importers.tampering import suspect_lines
from harness.spend.money import dollars, nanos
from harness.text import clip, format_score

_SUSPECT_LINES_LIMIT = 20_000
_NO_PROBLEMS: Mapping[int, str] = {}


@dataclass(frozen=True, kw_only=True)
class _CostlyStepLine:
    """A costly step as the operator is shown it."""

    name: str
    command: str
    price: str


class JudgeBriefs:
    """Builds the falsifier's, the reviewer's and the operator's briefs for one task."""

    def __init__(self, material: TaskMaterial) -> None:
        self._material = material
        self._task = material.task

    def for_falsifier(
        self,
        candidate: ScoredCandidate,
        leader: ScoredCandidate,
        baseline: ScoredCandidate,
        proposal: Envelope | None,
        pinned_score: float,
        evidence_problems: Mapping[int, str] = _NO_PROBLEMS,
    ) -> Brief:
        """The brief that asks for an attack on a candidate.

        The diff is from the leader, whatever the candidate was built on, so that no line goes unjudged.
        `proposal` is None for a rebuild, or for a version that a call only evaluated.
        """
        measurements = measurements_of(candidate) | measurements_of(leader, prefix="parent.")
        measurements["parent.score"] = format_score(candidate.score_beside(leader))
        measurements["baseline.score"] = format_score(candidate.score_beside(baseline))
        changed_paths = [path for path, file in candidate.code.items() if file != leader.code.get(path)]
        program = self._material.file_selector.program_files(candidate.code, preferred=changed_paths)
        output = show_output(candidate.program)
        cached_prefix = render_prompt(
            "falsifier.j2",
            is_cached_prefix=True,
            task_description=self._material.task_description,
            averaged_metrics=candidate.measurement.mean_of,
        )
        body = render_prompt(
            "falsifier.j2",
            is_cached_prefix=False,
            program=program,
            output=output,
            is_rebuild=candidate.record.role == REBUILD,
            change=change_between(leader.code, candidate.code, missing=leader.code, shown=program.shown),
            measurements=format_measurements(measurements),
            feedback=candidate.measurement.feedback,
            proposal=proposal and proposal.model_dump_json(indent=1, exclude={"edits"}),
            evidence_problems=list_problems(evidence_problems),
            is_built_on_leader=candidate.record.parent_id == leader.record.id,
            evaluator_files={
                path: clip(text, MAX_READ_ONLY_BYTES)
                for path, text in self._material.judge_only_files.items()
            },
            suspect_lines=self._suspect_lines(leader.code, candidate.code),
        )
        files = with_versions(self._material.shown_files(program), leader.code, beside=candidate.code)
        for path, text in self._material.judge_only_files.items():
            files[path] = [text]
        return Brief(
            cached_prefix=cached_prefix,
            body=body,
            bundle=self._material.bundle(program),
            files=files | output.quotable,
            measurements=measurements,
            agent=AgentOptions(
                workspace=self._material.workspace(candidate.program),
                before=self._material.workspace(leader.program),
            ),
            subject=f"{self._task.settings.goal}\n{fingerprint(candidate.program)} scores {pinned_score}",
        )

    def with_coverage(self, brief: Brief, coverage: Coverage) -> Brief:
        """Add the cases that the candidate has passed already. The subject stays."""
        return replace(brief, body=brief.body + describe_coverage(coverage))

    def with_request_for_cases(self, brief: Brief) -> Brief:
        """Tell the falsifier how to offer cases, if the task takes any. The subject stays."""
        return replace(brief, body=brief.body + ask_for_cases()) if self._task.settings.cases else brief

    def for_reviewer(
        self,
        brief: Brief,
        attack: Attack,
        reports: Sequence[CaseReport],
        evidence_problems: Mapping[int, str] = _NO_PROBLEMS,
    ) -> Brief:
        """Extend the falsifier's brief with its attack, and what came of its cases."""
        addition = render_prompt(
            "reviewer.j2",
            attack=attack.model_dump_json(indent=1, exclude=None if attack.generator else {"generator"}),
            evidence_problems=list_problems(evidence_problems),
            outcomes=describe_outcomes(reports),
        )
        return replace(brief, body=brief.body + addition, subject=f"{brief.subject}{addition}")

    def for_operator(
        self, brief: Brief, review: Review, left: int, evidence_problems: Mapping[int, str] = _NO_PROBLEMS
    ) -> Brief:
        """Extend the reviewer's brief with its review, the costly steps, and the nano-dollars left."""
        steps = [
            _CostlyStepLine(name=name, command=shlex.join(step.command), price=dollars(nanos(step.price_usd)))
            for name, step in self._task.settings.costly.items()
        ]
        addition = render_prompt(
            "operator.j2",
            review=review.model_dump_json(indent=1),
            evidence_problems=list_problems(evidence_problems),
            steps=steps,
            budget_left=dollars(left),
        )
        # A fixed subject keeps the stored decision, though the budget will have changed by a resume.
        return replace(brief, body=brief.body + addition, subject="its one decision")

    def with_notes(self, brief: Brief, notes: Sequence[str]) -> Brief:
        """End a brief with the user's notes. Its subject stays, so a stored answer still stands."""
        if not notes:
            return brief
        return replace(brief, body=brief.body + render_prompt("judges_notes.j2", notes=notes))

    def _suspect_lines(self, before: Program, after: Program) -> str:
        """The new lines that may tamper with an imported task's evaluator. Empty if there are none."""
        if not self._task.origin:
            return ""
        lines = suspect_lines(before, after, self._task.origin.evaluator)
        return clip("\n".join(lines), _SUSPECT_LINES_LIMIT)
