"""Building the brief of each research role, from the templates in `templates/`.

Text that many calls share comes first, so that prompt caches hit. Text that a model or a program wrote is
marked as data. Most briefs extend another one:

| Method | Template | Extends |
|---|---|---|
| `for_proposer` | engineer.j2 | |
| `with_partner` | combinator.j2 | the proposer's |
| `for_repair` | repair.j2 | the proposer's |
| `for_repair_of_draft` | repair_of_draft.j2 | the proposer's |
| `for_adviser` | adviser.j2 | the proposer's |
| `for_search` | web_adviser.j2 | |
| `for_falsifier` | falsifier.j2 | |
| `for_reviewer` | reviewer.j2 | the falsifier's |
| `for_operator` | operator.j2 | the reviewer's |
"""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.adapters.messages import AgentOptions
from harness.contracts.brief import Brief
from harness.contracts.edits import diff
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.research import MAX_POINTS, Attack, Proposal, Review, Tuning
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.evaluation.counterexamples import CaseResults
from harness.research.evaluation.preflight import Preflight
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts import labels
from harness.research.prompts.assignment import Assignment
from harness.research.prompts.file_selection import MAX_READ_ONLY_BYTES, FileSelection, FileSelector
from harness.research.prompts.hidden_inputs import withhold_hidden_inputs
from harness.research.prompts.rendering import render_prompt
from harness.research.task.definition import Program, Task, fingerprint
from harness.research.task.evolve_blocks import has_blocks
from harness.research.task.importers.tampering import suspect_lines
from harness.spend.money import dollars, nanos
from harness.text import clip, format_score, one_line
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain

_MAX_SHOWN_CASES = 20
_MAX_SHOWN_LEADERS = 10

# The most characters that a brief shows of each kind of text.
_CASE_LIMIT = 300
_DIFF_LIMIT = 40_000
_FAULT_LIMIT = 4000
_SUSPECT_LINES_LIMIT = 20_000
_ATTEMPT_LIMIT = 3000
_ATTEMPT_IDEA_LIMIT = 400
_LEADER_IDEA_LIMIT = 600
_PARTNER_IDEA_LIMIT = 2000


@dataclass(frozen=True, kw_only=True)
class _CostlyStepLine:
    """A costly step as the operator is shown it."""

    name: str
    command: str
    price: str


class BriefBuilder:
    """Builds the briefs for one task."""

    def __init__(self, task: Task, toolchain: Toolchain, preflight: Preflight | None = None) -> None:
        self._task = task
        self._toolchain = toolchain
        self._preflight = preflight or Preflight()
        self._file_selector = FileSelector(task, self._preflight.profile)
        self._read_only = self._file_selector.read_only_files()
        self._task_description = _describe_task(task, self._read_only)
        # Other tools show no model their evaluator, so it may hold the answers. Only our judges see it.
        evaluator = task.origin.evaluator if task.origin else ""
        self._judge_only_files = {
            path: file.text or "" for path, file in task.public.items() if path == evaluator
        }

    def for_proposer(
        self, choice: Assignment, parent: ScoredCandidate, leader: ScoredCandidate, baseline: ScoredCandidate
    ) -> Brief:
        """The brief that asks for an improvement on `parent`."""
        measurements = _measurements_of(parent)
        measurements["baseline.score"] = format_score(baseline.score)
        program = self._file_selector.program_files(parent.program)
        cached_prefix = render_prompt(
            "engineer.j2",
            is_cached_prefix=True,
            task_description=self._task_description,
            averaged_metrics=baseline.measurement.mean_of,
            program=program,
            noise=self._preflight.noise,
            profile=self._preflight.profile,
            measurements=_format_measurements(measurements),
            feedback=parent.measurement.feedback,
        )
        # The leader's score changes often, so it stays out of the cached prefix.
        best_score = None
        if parent.record.id != leader.record.id:
            best_score = format_score(leader.score)
            measurements["best.score"] = best_score
        body = render_prompt(
            "engineer.j2",
            is_cached_prefix=False,
            cases="\n".join(clip(case, _CASE_LIMIT) for case in choice.cases[-_MAX_SHOWN_CASES:]),
            lessons="\n".join(choice.lessons),
            advice=choice.advice,
            attempts=choice.attempts,
            slant=choice.slant,
            method=choice.method,
            best_score=best_score,
            notes=choice.notes,
        )
        return Brief(
            cached_prefix=cached_prefix,
            body=body,
            bundle=self._bundle(program),
            files=self._shown_files(program),
            measurements=measurements,
            agent=AgentOptions(workspace=self._workspace(parent.program, without=self._judge_only_files)),
            # An edit to this parent is worth measuring even if the scorer has changed since it was asked for.
            subject=parent.record.id,
        )

    def with_partner(
        self, brief: Brief, partner: ScoredCandidate, its_parent: ScoredCandidate, parent: ScoredCandidate
    ) -> Brief:
        """Extend a proposer's brief with a second candidate, to be merged into `parent`."""
        measurements = _measurements_of(partner, prefix="other.")
        addition = render_prompt(
            "combinator.j2",
            idea=clip(partner.record.idea, _PARTNER_IDEA_LIMIT),
            partner_change=clip(diff(its_parent.program, partner.program), _DIFF_LIMIT),
            diff_to_partner=clip(diff(parent.program, partner.program), _DIFF_LIMIT),
            measurements=_format_measurements(measurements),
            feedback=partner.measurement.feedback,
        )
        return replace(
            brief,
            body=brief.body + addition,
            files=_with_versions(brief.files, partner.program, beside=parent.program),
            measurements={**brief.measurements, **measurements},
        )

    def for_repair(self, brief: Brief, first: Proposal | Tuning, fault: str) -> Brief:
        """Extend a proposer's brief with its failed first try, and ask for another."""
        addition = render_prompt(
            "repair.j2",
            first_try=clip(first.model_dump_json(), _DIFF_LIMIT),
            fault=clip(withhold_hidden_inputs(self._task, fault), _FAULT_LIMIT),
        )
        return replace(brief, body=brief.body + addition)

    def for_repair_of_draft(
        self, brief: Brief, parent: Program, draft: Program, *, why: str, fault: str
    ) -> Brief:
        """Like `for_repair`, for a role that worked in a copy. It goes on from its changes, `draft`."""
        program = {**parent, **draft}
        addition = render_prompt(
            "repair_of_draft.j2",
            why=clip(why, _PARTNER_IDEA_LIMIT),
            diff=clip(diff(parent, program), _DIFF_LIMIT),
            fault=clip(withhold_hidden_inputs(self._task, fault), _FAULT_LIMIT),
        )
        return replace(
            brief,
            body=brief.body + addition,
            agent=replace(brief.agent, workspace=self._workspace(program, without=self._judge_only_files)),
            subject=f"{brief.subject} with {fingerprint(draft)}",
        )

    def for_adviser(self, brief: Brief, latest_leaders: Sequence[Candidate], lanes: int) -> Brief:
        """Extend a proposer's brief with what has been promoted, and the number of lanes to advise."""
        leader_lines = [
            f"- {format_score(leader.score or 0)}: {one_line(leader.idea, _LEADER_IDEA_LIMIT)}"
            for leader in latest_leaders[:_MAX_SHOWN_LEADERS]
        ]
        addition = render_prompt(
            "adviser.j2", leaders="\n".join(leader_lines), lane_count=min(lanes, MAX_POINTS)
        )
        return replace(brief, body=brief.body + addition)

    def for_search(self, leader: ScoredCandidate, lanes: int) -> Brief:
        """The brief of an adviser that searches the web. It holds no file, nor text that could quote one."""
        settings = self._task.settings
        short_goal = self._task.origin.short_goal if self._task.origin else None
        measurements = {"score": format_score(leader.score)}
        text = render_prompt(
            "web_adviser.j2",
            goal=short_goal or settings.goal,
            is_minimized=settings.direction == "minimize",
            measurements=_format_measurements(measurements),
            feedback="",
            lane_count=min(lanes, MAX_POINTS),
        )
        return Brief(cached_prefix=text, body="", measurements=measurements)

    def for_falsifier(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        baseline: ScoredCandidate,
        proposal: Envelope | None,
        first_score: float,
    ) -> Brief:
        """The brief that asks for an attack on a candidate.

        The diff is from the leader, whatever the candidate was built on, so that no line goes unjudged.
        `proposal` is None if the candidate is the work of an unfinished call.
        """
        measurements = _measurements_of(entry) | _measurements_of(leader, prefix="parent.")
        measurements["parent.score"] = format_score(entry.score_beside(leader))
        measurements["baseline.score"] = format_score(entry.score_beside(baseline))
        changed_paths = [path for path, file in entry.program.items() if file != leader.program.get(path)]
        program = self._file_selector.program_files(entry.program, preferred=changed_paths)
        cached_prefix = render_prompt(
            "falsifier.j2",
            is_cached_prefix=True,
            task_description=self._task_description,
            averaged_metrics=entry.measurement.mean_of,
        )
        body = render_prompt(
            "falsifier.j2",
            is_cached_prefix=False,
            program=program,
            diff=diff(leader.program, entry.program),
            measurements=_format_measurements(measurements),
            feedback=entry.measurement.feedback,
            proposal=proposal and proposal.model_dump_json(indent=1, exclude={"edits"}),
            is_built_on_leader=entry.record.parent_id == leader.record.id,
            evaluator_files={
                path: clip(text, MAX_READ_ONLY_BYTES) for path, text in self._judge_only_files.items()
            },
            suspect_lines=self._suspect_lines(leader.program, entry.program),
        )
        files = _with_versions(self._shown_files(program), leader.program, beside=entry.program)
        for path, text in self._judge_only_files.items():
            files[path] = [text]
        return Brief(
            cached_prefix=cached_prefix,
            body=body,
            bundle=self._bundle(program),
            files=files,
            measurements=measurements,
            agent=AgentOptions(
                workspace=self._workspace(entry.program), before=self._workspace(leader.program)
            ),
            subject=f"{self._task.settings.goal}\n{fingerprint(entry.program)} scores {first_score}",
        )

    def for_reviewer(self, falsifiers: Brief, attack: Attack, results: CaseResults) -> Brief:
        """Extend the falsifier's brief with its attack, and what came of its cases."""
        addition = render_prompt(
            "reviewer.j2",
            attack=attack.model_dump_json(indent=1),
            passed_cases=json.dumps(results.passed) if results.passed else None,
            unusable_cases=json.dumps(results.unusable) if results.unusable else None,
        )
        return replace(falsifiers, body=falsifiers.body + addition, subject=f"{falsifiers.subject}{addition}")

    def for_operator(self, reviewers: Brief, review: Review, left: int) -> Brief:
        """Extend the reviewer's brief with its review, the costly steps, and the nano-dollars left."""
        steps = [
            _CostlyStepLine(name=name, command=shlex.join(step.command), price=dollars(nanos(step.price_usd)))
            for name, step in self._task.settings.costly.items()
        ]
        addition = render_prompt(
            "operator.j2", review=review.model_dump_json(indent=1), steps=steps, budget_left=dollars(left)
        )
        # A fixed subject keeps the stored decision, though the budget will have changed by a resume.
        return replace(reviewers, body=reviewers.body + addition, subject="its one decision")

    def _suspect_lines(self, before: Program, after: Program) -> str:
        """The new lines that may tamper with an imported task's evaluator. Empty if there are none."""
        if not self._task.origin:
            return ""
        lines = suspect_lines(before, after, self._task.origin.evaluator)
        return clip("\n".join(lines), _SUSPECT_LINES_LIMIT)

    def _bundle(self, program: FileSelection) -> str:
        if not (program.bundled or self._read_only.bundled):
            return ""
        return render_prompt("bundle.j2", program=program, read_only=self._read_only)

    def _workspace(self, program: Program, without: Collection[str] = ()) -> Copy:
        """The copy that a role works in: the public files, with `program` laid over them."""
        files = {path: file for path, file in self._task.public.items() if path not in without}
        return Copy(
            {**files, **program}, self._toolchain, self._task.may_edit, may_change=self._task.may_edit
        )

    def _shown_files(self, program: FileSelection) -> dict[str, list[str]]:
        """The files that a brief shows. An answer may quote them, or any other file of its workspace."""
        texts = self._read_only.shown | self._read_only.bundled | program.shown | program.bundled
        return {path: [text] for path, text in texts.items()}


def _with_versions(
    files: Mapping[str, Sequence[str]], other: Program, *, beside: Program
) -> dict[str, list[str]]:
    """Add the version that `other` has of each file in which it differs, since a diff shows those."""
    versions = {path: list(texts) for path, texts in files.items()}
    for path, file in other.items():
        if file != beside.get(path):
            versions.setdefault(path, []).append(file.text or "")
    return versions


def describe_attempts(task: Task, failed: Sequence[Candidate]) -> str:
    """List failed candidates for a proposer, each with its idea and its outcome."""
    return "\n".join(_describe_attempt(task, candidate) for candidate in failed)


def _describe_attempt(task: Task, candidate: Candidate) -> str:
    has_current_score = candidate.scorer == task.scorer
    # A trusted step's traceback can quote hidden files, so a scorer's error is shown with no detail.
    scorer_failed = candidate.status == CandidateStatus.SCORER_ERROR
    text = render_prompt(
        "parts/failed_attempt.j2",
        idea=one_line(candidate.idea, _ATTEMPT_IDEA_LIMIT),
        status=candidate.status,
        score=format_score(candidate.score or 0) if has_current_score else None,
        scorer_failed=scorer_failed,
        detail=None if scorer_failed else withhold_hidden_inputs(task, candidate.detail),
    )
    return clip(text.rstrip(), _ATTEMPT_LIMIT)


def _describe_task(task: Task, read_only: FileSelection) -> str:
    settings = task.settings
    text = render_prompt(
        "task.j2",
        goal=settings.goal,
        is_minimized=settings.direction == "minimize",
        editable=settings.editable,
        has_evolve_blocks=any(has_blocks(file) for file in task.program.values()),
        evaluator=task.origin.evaluator if task.origin else None,
        build_command=shlex.join(settings.candidate_step.command),
        build_seconds=f"{settings.candidate_step.timeout_seconds:g}",
        score_command=shlex.join(settings.scoring_step.command),
        has_guard=task.guard is not None,
        bench=settings.bench,
        in_place=one_line(", ".join(task.in_place)),
        test=settings.test,
        case_format=settings.cases,
        read_only=read_only,
    )
    # The template that inserts this text supplies the last line feed.
    return text.removesuffix("\n")


def _measurements_of(candidate: ScoredCandidate, prefix: str = "") -> dict[str, str]:
    """A candidate's metrics and score, by the names under which a role may cite them."""
    values = candidate.measurement.metrics | {"score": format_score(candidate.score)}
    return {prefix + name: value for name, value in values.items()}


def _format_measurements(measurements: Mapping[str, str]) -> str:
    return "\n".join(f"{name}{labels.EQUALS}{value}" for name, value in measurements.items())
