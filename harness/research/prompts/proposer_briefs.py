"""Building the briefs of the roles that propose a candidate, and of those that advise them.

| Method | Template | Extends |
|---|---|---|
| `for_proposer` | engineer.j2 | |
| `with_partner` | combinator.j2 | the proposer's |
| `for_repair` | repair.j2 | the proposer's |
| `for_repair_of_draft` | repair_of_draft.j2 | the proposer's |
| `for_adviser` | adviser.j2 | the proposer's |
| `for_web_adviser` | web_adviser.j2 | |
"""

from dataclasses import dataclass, replace

from harness.adapters.agent_options import AgentOptions
from harness.contracts.brief import Brief
from harness.contracts.edits import diff
from harness.contracts.envelopes.research import MAX_POINTS, Proposal, Tuning
from harness.ledger.outputs import code_of
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.changes import change_between
from harness.research.prompts.material import (
    TaskMaterial,
    format_measurements,
    measurements_of,
    with_versions,
)
from harness.research.prompts.outcomes import describe_run
from harness.research.prompts.outputs import show_output
from harness.research.prompts.rendering import render_prompt
from harness.research.prompts.search_state import SearchState
from harness.research.prompts.withholding import withhold_hidden_inputs
from harness.research.task.definition import Program, fingerprint
from harness.research.task.file import MIN_GAIN
from harness.spend.money import dollars
from harness.text import clip, format_score
from harness.workspace.copy import Copy

_MAX_SHOWN_CASES = 20

# The most characters that a brief shows of each kind of text.
_CASE_LIMIT = 300
_DIFF_LIMIT = 40_000
_FAULT_LIMIT = 4000
_IDEA_LIMIT = 2000


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Why a first try failed."""

    reason: str
    measurement: Measurement | None = None
    """None if the program did not get as far as running."""

    @property
    def is_near_miss(self) -> bool:
        """Whether the program ran to its end, and then failed the scorer or the tests."""
        return self.measurement is not None and not self.measurement.build_failed


class ProposerBriefs:
    """Builds the proposers' and the advisers' briefs for one task."""

    def __init__(self, material: TaskMaterial) -> None:
        self._material = material
        self._task = material.task

    def for_proposer(
        self,
        assignment: Assignment,
        parent: ScoredCandidate,
        leader: ScoredCandidate,
        baseline: ScoredCandidate,
        state: SearchState,
    ) -> Brief:
        """The brief that asks for an improvement on `parent`."""
        measurements = measurements_of(parent)
        measurements["baseline.score"] = format_score(baseline.score)
        program = self._material.file_selector.program_files(parent.code)
        output = show_output(parent.program)
        cached_prefix = render_prompt(
            "engineer.j2",
            is_cached_prefix=True,
            task_description=self._material.task_description,
            averaged_metrics=baseline.measurement.mean_of,
            program=program,
            output=output,
            noise=self._material.preflight.noise,
            profile=self._material.preflight.profile,
            measurements=format_measurements(measurements),
            feedback=parent.measurement.feedback,
            run=describe_run(self._task, state.parents_run),
        )
        # The leader's score changes often, so it stays out of the cached prefix.
        best_score = None
        if parent.record.id != leader.record.id:
            best_score = format_score(leader.score)
            measurements["best.score"] = best_score
        body = render_prompt(
            "engineer.j2",
            is_cached_prefix=False,
            cases="\n".join(clip(case, _CASE_LIMIT) for case in assignment.cases[-_MAX_SHOWN_CASES:]),
            state=state,
            money_left=state.money_left and dollars(state.money_left),
            slant=assignment.slant,
            method=assignment.method,
            best_score=best_score,
            target=self._describe_target(parent),
        )
        return Brief(
            cached_prefix=cached_prefix,
            body=body,
            bundle=self._material.bundle(program),
            files=self._material.shown_files(program) | output.quotable,
            measurements=measurements,
            agent=AgentOptions(workspace=self._workspace(parent.program)),
            # An edit to this parent is worth measuring even if the scorer has changed since it was asked for.
            subject=parent.record.id,
        )

    def with_partner(
        self,
        brief: Brief,
        partner: ScoredCandidate,
        partners_parent: ScoredCandidate,
        parent: ScoredCandidate,
    ) -> Brief:
        """Extend a proposer's brief with a second candidate, to be merged into `parent`."""
        measurements = measurements_of(partner, prefix="other.")
        addition = render_prompt(
            "combinator.j2",
            idea=clip(partner.record.idea, _IDEA_LIMIT),
            partner_change=clip(diff(partners_parent.code, partner.code), _DIFF_LIMIT),
            diff_to_partner=clip(diff(parent.code, partner.code), _DIFF_LIMIT),
            measurements=format_measurements(measurements),
            feedback=partner.measurement.feedback,
        )
        return replace(
            brief,
            body=brief.body + addition,
            files=with_versions(brief.files, partner.code, beside=parent.code),
            measurements={**brief.measurements, **measurements},
        )

    def for_repair(self, brief: Brief, first: Proposal | Tuning, fault: Fault) -> Brief:
        """Extend a proposer's brief with its failed first try, and ask for another."""
        addition = render_prompt(
            "repair.j2",
            first_try=clip(first.model_dump_json(), _DIFF_LIMIT),
            fault=clip(withhold_hidden_inputs(self._task, fault.reason), _FAULT_LIMIT),
            run=describe_run(self._task, fault.measurement),
        )
        return replace(brief, body=brief.body + addition)

    def for_repair_of_draft(
        self, brief: Brief, parent: Program, draft: Program, *, why: str, fault: Fault
    ) -> Brief:
        """Like `for_repair`, for a role that goes on from its changes, `draft`."""
        program = {**parent, **draft}
        shown = self._material.file_selector.program_files(code_of(parent)).shown
        addition = render_prompt(
            "repair_of_draft.j2",
            why=clip(why, _IDEA_LIMIT),
            change=change_between(parent, program, missing=program, shown=shown).clipped(_DIFF_LIMIT),
            is_near_miss=fault.is_near_miss,
            fault=clip(withhold_hidden_inputs(self._task, fault.reason), _FAULT_LIMIT),
            run=describe_run(self._task, fault.measurement),
        )
        return replace(
            brief,
            body=brief.body + addition,
            agent=replace(brief.agent, workspace=self._workspace(program)),
            subject=f"{brief.subject} with {fingerprint(draft)}",
        )

    def for_adviser(self, brief: Brief, lanes: int) -> Brief:
        """Extend a proposer's brief with the number of lanes to advise."""
        addition = render_prompt("adviser.j2", lane_count=min(lanes, MAX_POINTS))
        return replace(brief, body=brief.body + addition)

    def for_web_adviser(self, leader: ScoredCandidate, lanes: int) -> Brief:
        """The brief of an adviser that searches the web. It holds no file, nor text that may quote one."""
        settings = self._task.settings
        short_goal = self._task.origin.short_goal if self._task.origin else None
        measurements = {"score": format_score(leader.score)}
        text = render_prompt(
            "web_adviser.j2",
            goal=short_goal or settings.goal,
            is_minimized=settings.direction == "minimize",
            measurements=format_measurements(measurements),
            feedback="",
            lane_count=min(lanes, MAX_POINTS),
        )
        return Brief(cached_prefix=text, body="", measurements=measurements)

    def _describe_target(self, candidate: ScoredCandidate) -> str:
        """Say how far a program is from the task's target, and what gain counts. Empty if neither is set."""
        settings = self._task.settings
        gap = self._task.gap_to_target(candidate.score)
        return render_prompt(
            "parts/target.j2",
            target=None if settings.target is None else format_score(settings.target),
            gap=gap and f"{gap:.6g}",
            min_gain=f"{settings.min_gain:g}" if settings.min_gain > MIN_GAIN else None,
        ).strip()

    def _workspace(self, program: Program) -> Copy:
        return self._material.workspace(program, without=self._material.judge_only_files)
