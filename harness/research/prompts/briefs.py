"""What each role is told. Text that calls share comes first, and what others wrote is marked as data."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from harness.adapters.messages import AgentOptions
from harness.contracts.brief import Brief, as_data
from harness.contracts.edits import diff
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.research import MAX_POINTS, Attack, Proposal, Review, Tuning
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.research.evaluation.counterexamples import CaseResults
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.hidden_inputs import for_roles
from harness.research.task.evolve_blocks import has_blocks
from harness.research.task.importers.tampering import suspect_lines
from harness.research.task.model import Program, Task, fingerprint
from harness.spend.money import dollars, nanos
from harness.text import clip, format_score, one_line
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain

EDITABLE = "editable file "
READ_ONLY = "read-only file "
DIFF = "diff from the parent"
OWN_CHANGE = "its own change"
ATTEMPTS = "attempts"
LESSONS = "lessons"
LEADERS = "leaders"
LANES = "Lanes at work: "
CASE_FORMAT = "# How to write a counterexample"

_READ_ONLY_CHARACTERS = 60_000
_PROGRAM_CHARACTERS = 200_000
_DIFF_CHARACTERS = 40_000
_SUSPECT_CHARACTERS = 20_000
_SHOWN_CASES = 20
_SHOWN_LEADERS = 10


class Assignment(BaseModel):
    """All of a brief that depends on other lanes, stored so that a replay asks the same question."""

    role: str = "engineer"
    parent_id: str
    partner_id: str | None = None
    leader_id: str
    baseline_id: str
    tried: int = 0
    """Its number among the candidates since the last gain."""
    attempts: str = ""
    cases: list[str] = []
    notes: list[str] = []
    advice: dict[str, str] = {}
    lessons: list[str] = []
    slant: str = ""


class Briefs:
    def __init__(self, task: Task, toolchain: Toolchain) -> None:
        self._task = task
        self._toolchain = toolchain
        self._read_only, omitted = _choose_read_only(task)
        # Other tools show no model their evaluator, so it may hold the answers.
        evaluator = task.origin.evaluator if task.origin else ""
        self._for_judges = {path: file.text or "" for path, file in task.public.items() if path == evaluator}
        self._about = self._describe_task(omitted)

    def for_proposer(
        self, choice: Assignment, parent: ScoredCandidate, leader: ScoredCandidate, baseline: ScoredCandidate
    ) -> Brief:
        measurements = _named(parent) | {"baseline.score": format_score(baseline.score)}
        stable = self._about + _describe_average(baseline)
        stable += f"\n# The program\n\n{_show(parent.program)}{_report(measurements, parent)}"
        cases = "\n".join(clip(case, 300) for case in choice.cases[-_SHOWN_CASES:])
        sections = [
            ("Counterexamples that every candidate must pass", "cases", cases),
            ("Lessons from earlier work", LESSONS, "\n".join(choice.lessons)),
            *((f"Advice from the {role}", role, text) for role, text in choice.advice.items()),
            ("Recent attempts that failed", ATTEMPTS, choice.attempts),
            ("Your lane's slant", "slant", choice.slant),
        ]
        fresh = "".join(f"\n# {title}\n\n{as_data(label, text)}" for title, label, text in sections if text)
        if parent.record.id != leader.record.id:
            measurements["best.score"] = format_score(leader.score)
            fresh += "\n# The score to beat\n\nThis program is a runner-up, chosen to open another path. "
            fresh += f"best.score = {measurements['best.score']}\n"
        if choice.notes:
            listed = "".join(f"- {note}\n" for note in choice.notes)
            fresh += (
                f"\n# From the researcher\n\nThese come before any slant, the last most of all.\n\n{listed}"
            )
        # An edit to this parent is worth measuring even if the scorer has changed since it was asked for.
        quotable = self._quotable(parent.program)
        copy = self._copy_with(parent.program, self._for_judges)
        return Brief(
            cached_prefix=stable,
            body=fresh,
            files=quotable,
            measurements=measurements,
            agent=AgentOptions(workspace=copy),
            subject=parent.record.id,
        )

    def with_partner(
        self, brief: Brief, partner: ScoredCandidate, its_parent: ScoredCandidate, parent: ScoredCandidate
    ) -> Brief:
        measurements = _named(partner, "other.")
        fresh = "\n# The other candidate\n\n" + as_data("its idea", clip(partner.record.idea, 2000))
        fresh += as_data(OWN_CHANGE, clip(diff(its_parent.program, partner.program), _DIFF_CHARACTERS))
        fresh += as_data(
            "diff from the program to it", clip(diff(parent.program, partner.program), _DIFF_CHARACTERS)
        )
        return replace(
            brief,
            body=brief.body + fresh + _report(measurements, partner),
            files=self._quotable(parent.program, partner.program),
            measurements={**brief.measurements, **measurements},
        )

    def for_repair(self, brief: Brief, first: Proposal | Tuning, fault: str) -> Brief:
        fresh = "\n# Your first try failed\n\n" + as_data(
            "your first try", clip(first.model_dump_json(), _DIFF_CHARACTERS)
        )
        fresh += as_data("the fault", clip(for_roles(self._task, fault), 4000))
        fresh += "You have one more turn. None of it was kept, so start again from the program as shown.\n"
        return replace(brief, body=brief.body + fresh)

    def for_adviser(self, brief: Brief, latest_leaders: Sequence[Candidate], lanes: int) -> Brief:
        lines = [
            f"- {format_score(c.score or 0)}: {one_line(c.idea, 600)}"
            for c in latest_leaders[:_SHOWN_LEADERS]
        ]
        fresh = (
            f"\n# What has been promoted, the latest first\n\n{as_data(LEADERS, chr(10).join(lines))}"
            if lines
            else ""
        )
        return replace(brief, body=f"{brief.body}{fresh}\n{LANES}{min(lanes, MAX_POINTS)}\n")

    def for_search(self, leader: ScoredCandidate, lanes: int) -> Brief:
        """For an adviser that can search the web. It holds no file, nor any text that could quote one."""
        origin = self._task.origin
        measurements = {"score": format_score(leader.score)}
        goal = (origin and origin.short_goal) or self._task.settings.goal
        text = (
            f"# Goal\n\n{goal}\n\n{_direction(self._task)}\n"
            "The task's files are not shown to you, since you can search the web.\n"
            f"\n# Measurements\n\n{_table(measurements)}\n{LANES}{min(lanes, MAX_POINTS)}\n"
        )
        return Brief(cached_prefix=text, body="", measurements=measurements)

    def for_falsifier(
        self,
        entry: ScoredCandidate,
        leader: ScoredCandidate,
        baseline: ScoredCandidate,
        proposal: Envelope,
        first_score: float,
    ) -> Brief:
        """The diff is from the leader, whatever it was built on, so that no line goes unjudged."""
        measurements = _named(entry) | _named(leader, "parent.")
        measurements["parent.score"] = format_score(entry.score_beside(leader))
        measurements["baseline.score"] = format_score(entry.score_beside(baseline))
        changed = [path for path, file in entry.program.items() if file != leader.program.get(path)]
        fresh = (
            f"\n# The candidate\n\n{_show(entry.program, changed)}\n"
            f"{as_data(DIFF, diff(leader.program, entry.program))}"
            f"{_report(measurements, entry)}\n# The engineer's envelope\n\n"
            + as_data("engineer", proposal.model_dump_json(indent=1, exclude={"edits"}))
        )
        if entry.record.parent_id != leader.record.id:
            fresh += "It was built on an unjudged variant, so the diff may hold more than this explains.\n"
        quotable = self._quotable(entry.program, leader.program)
        for path, text in self._for_judges.items():
            fresh += "\n# The evaluator, which the engineer has not seen\n\n"
            fresh += as_data(READ_ONLY + path, clip(text, _READ_ONLY_CHARACTERS))
            quotable[path] = [text]
        if (origin := self._task.origin) and (
            lines := suspect_lines(leader.program, entry.program, origin.evaluator)
        ):
            fresh += "\n# Lines that may reach for the evaluator\n\nThe candidate runs inside its evaluator, "
            fresh += "and could forge its score from there. Find out what each of these new lines is for.\n\n"
            fresh += as_data("suspect lines", clip("\n".join(lines), _SUSPECT_CHARACTERS))
        subject = f"{self._task.settings.goal}\n{fingerprint(entry.program)} scores {first_score}"
        stable = self._about + _describe_average(entry)
        copy = self._copy_with(entry.program)
        return Brief(
            cached_prefix=stable,
            body=fresh,
            files=quotable,
            measurements=measurements,
            agent=AgentOptions(workspace=copy),
            subject=subject,
        )

    def for_operator(self, reviewers: Brief, review: Review, left: int) -> Brief:
        fresh = f"\n# The reviewer's envelope\n\n{as_data('reviewer', review.model_dump_json(indent=1))}"
        fresh += "\n# The costly steps\n\n"
        for name, step in self._task.settings.costly.items():
            fresh += f"- {name}: `{shlex.join(step.command)}`, for {dollars(nanos(step.price_usd))}\n"
        fresh += f"\n{dollars(left)} is left of the budget.\n"
        return replace(reviewers, body=reviewers.body + fresh, subject="its one decision")

    def for_reviewer(self, falsifiers: Brief, attack: Attack, results: CaseResults) -> Brief:
        """All that the falsifier saw, and what came of its attack."""
        fresh = f"\n# The falsifier's envelope\n\n{as_data('falsifier', attack.model_dump_json(indent=1))}"
        fresh += "\n# What happened to its cases\n\n"
        if results.passed:
            fresh += f"The candidate passed these.\n{as_data('passed', json.dumps(results.passed))}"
        if results.unusable:
            fresh += "The candidate failed these, and so did its parent. They may be no proper inputs.\n"
            fresh += as_data("failed by both", json.dumps(results.unusable))
        if not results.passed and not results.unusable:
            fresh += "None was run.\n"
        return replace(falsifiers, body=falsifiers.body + fresh, subject=f"{falsifiers.subject}{fresh}")

    def _describe_task(self, omitted: Sequence[str]) -> str:
        settings = self._task.settings
        marked = any(map(has_blocks, self._task.program.values()))
        blocks = "Where a file has EVOLVE-BLOCK markers, only the lines between them may change.\n" * marked
        limit = f"with no network, for at most {settings.build.timeout_seconds:g} seconds"
        steps = (
            f"{origin.evaluator} runs the candidate and scores it, with no network."
            if (origin := self._task.origin)
            else f"`{shlex.join(settings.build.command)}` runs the candidate, {limit}. The scorer, "
            f"`{shlex.join(settings.score.command)}`, then reads what it wrote in $HARNESS_OUT."
        )
        about = (
            f"# Goal\n\n{settings.goal}\n\n"
            f"{_direction(self._task)} "
            f"Editable: {', '.join(settings.editable)}.\n"
            f"{blocks}{steps}\n\n"
            f"{CASE_FORMAT}\n\n{settings.cases or 'This task takes none.'}\n"
        )
        if self._read_only:
            shown = (as_data(READ_ONLY + path, text) for path, text in self._read_only.items())
            about += f"\n# Files that cannot be edited\n\n{''.join(shown)}"
        if omitted:
            about += (
                f"\nAlso present, but too large to show or not text: {one_line(', '.join(omitted), 2000)}\n"
            )
        return about

    def _copy_with(self, program: Program, without: Collection[str] = ()) -> Copy:
        files = {path: file for path, file in self._task.public.items() if path not in without}
        return Copy({**files, **program}, self._toolchain, self._task.may_edit)

    def _quotable(self, *programs: Program) -> dict[str, list[str]]:
        files = {path: [text] for path, text in self._read_only.items()}
        for program in programs:
            for path, file in program.items():
                files.setdefault(path, []).append(file.text or "")
        return files


def describe_attempts(task: Task, failed: Sequence[Candidate]) -> str:
    def describe(candidate: Candidate) -> str:
        score = f", score {format_score(candidate.score or 0)}" if candidate.scorer == task.scorer else ""
        # A trusted step's traceback can quote hidden files.
        detail = (
            "The scorer failed on its output."
            if candidate.status == CandidateStatus.SCORER_ERROR
            else for_roles(task, candidate.detail)
        )
        return f"- {one_line(candidate.idea, 400)}\n  Outcome: {candidate.status}{score}. {detail}".rstrip()

    return "\n".join(clip(describe(candidate), 3000) for candidate in failed)


def _choose_read_only(task: Task) -> tuple[dict[str, str], list[str]]:
    """The scorer first, then the smallest, for as long as they fit."""
    others = [
        p for p in task.public if p != "task.toml" and not p.startswith("agents/") and not task.may_edit(p)
    ]
    trusted = task.settings.trusted_scripts
    shown = {}
    room = _READ_ONLY_CHARACTERS
    if task.origin:  # the rest is that tool's settings, results and evaluator
        others = [path for path in others if path.endswith(".md")]
    for path in sorted(others, key=lambda path: (path not in trusted, len(task.public[path].content))):
        file = task.public[path]
        if len(file.content) + len(path) <= room and file.text:
            shown[path] = file.text
            room -= len(file.content) + len(path)
    return shown, [path for path in others if path not in shown]


def _show(program: Program, first: Sequence[str] = ()) -> str:
    """`first`, then the smallest, for as long as they fit. The first of all is shown whatever its size."""
    shown = list[str]()
    room = _PROGRAM_CHARACTERS
    for path in sorted(
        program, key=lambda path: (path not in first, path.endswith(".md"), len(program[path].content))
    ):
        if len(program[path].content) + len(path) <= room or not shown:
            shown.append(path)
            room -= len(program[path].content) + len(path)
    text = "".join(as_data(EDITABLE + path, program[path].text or "") for path in sorted(shown))
    if omitted := sorted(program.keys() - shown):
        text += f"\nAlso editable, but too large to show: {one_line(', '.join(omitted), 4000)}\n"
    return text


def _named(entry: ScoredCandidate, prefix: str = "") -> dict[str, str]:
    values = entry.measurement.metrics | {"score": format_score(entry.score)}
    return {prefix + name: value for name, value in values.items()}


def _direction(task: Task) -> str:
    return f"{'Lower' if task.settings.direction == 'minimize' else 'Higher'} scores are better."


def _describe_average(entry: ScoredCandidate) -> str:
    if not (names := entry.measurement.mean_of):
        return ""
    return (
        "\n# What the score is\n\nThe score is the mean of these metrics, so it can rise while the program "
        f"gets worse at the goal. Read each of them.\n\n{as_data('averaged', ', '.join(names))}"
    )


def _table(measurements: Mapping[str, str]) -> str:
    return as_data("measurements", "\n".join(f"{name} = {value}" for name, value in measurements.items()))


def _report(measurements: Mapping[str, str], entry: ScoredCandidate) -> str:
    table = _table(measurements)
    feedback = entry.measurement.feedback
    return f"\n# Measurements\n\n{table}{as_data('scorer feedback', feedback) if feedback else ''}"
