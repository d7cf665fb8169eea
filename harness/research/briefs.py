"""What each role is told. Text that calls share comes first, and what others wrote is marked as data."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.adapters.base import Copy
from harness.contracts.brief import Brief, as_data
from harness.contracts.envelopes import Attack, Proposal
from harness.ledger.candidates import Candidate, Fate
from harness.research.counterexamples import CaseResults
from harness.research.edits import diff
from harness.research.standings import Entry
from harness.research.task import Program, Task
from harness.research.toolchain import Toolchain
from harness.text import clip, format_score, one_line

EDITABLE = "editable file "
DIFF = "diff from the parent"
CASE_FORMAT = "# How to write a counterexample"

_READ_ONLY_CHARACTERS = 60_000
_SHOWN_CASES = 20
_SLANTS = (
    "Take the safest step that you can prove correct.",
    "Go after the part where most of the score is spent.",
    "Consider another algorithm or a known better construction, even if it means a rewrite.",
    "Look for work that is repeated, or that could be shared, merged or left out.",
)


class Briefs:
    def __init__(self, task: Task, toolchain: Toolchain) -> None:
        self._task, self._toolchain = task, toolchain
        self._read_only, omitted = _choose_read_only(task)
        self._about = self._describe_task(omitted)

    def for_engineer(
        self,
        parent: Entry,
        baseline: Entry,
        attempts: str,
        cases: Sequence[str],
        notes: Sequence[str],
        turn: int,
    ) -> Brief:
        measurements = _named(parent) | {"baseline.score": format_score(baseline.score)}
        stable = f"{self._about}\n# The program\n\n{_show(parent.program)}{_report(measurements, parent)}"
        fresh = ""
        if cases:
            shown = "\n".join(clip(case, 300) for case in cases[-_SHOWN_CASES:])
            fresh += f"\n# Counterexamples that every candidate must pass\n\n{as_data('cases', shown)}"
        if attempts:
            fresh += f"\n# Recent attempts that failed\n\n{as_data('attempts', attempts)}"
        fresh += f"\n# Your lane's slant\n\n{_SLANTS[turn % len(_SLANTS)]}\n"
        if notes:
            listed = "".join(f"- {note}\n" for note in notes)
            fresh += (
                f"\n# From the researcher\n\nThese come before your slant, the last most of all.\n\n{listed}"
            )
        # An edit to this parent is worth measuring even if the scorer has changed since it was asked for.
        quotable, copy = self._quotable(parent.program), self._copy_with(parent.program)
        return Brief(stable, fresh, quotable, measurements, copy, subject=parent.record.id)

    def for_falsifier(self, entry: Entry, parent: Entry, baseline: Entry, proposal: Proposal) -> Brief:
        measurements = (
            _named(entry) | _named(parent, "parent.") | {"baseline.score": format_score(baseline.score)}
        )
        fresh = (
            f"\n# The candidate\n\n{_show(entry.program)}\n"
            f"{as_data(DIFF, diff(parent.program, entry.program))}"
            f"{_report(measurements, entry)}\n# The engineer's envelope\n\n"
            + as_data("engineer", proposal.model_dump_json(indent=1, exclude={"edits"}))
        )
        quotable = self._quotable(entry.program, parent.program)
        return Brief(self._about, fresh, quotable, measurements, self._copy_with(entry.program))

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
        return replace(falsifiers, fresh=falsifiers.fresh + fresh)

    def _describe_task(self, omitted: Sequence[str]) -> str:
        settings = self._task.settings
        about = (
            f"# Goal\n\n{settings.goal}\n\n"
            f"{'Lower' if settings.direction == 'minimize' else 'Higher'} scores are better. "
            f"Editable: {', '.join(settings.editable)}.\n"
            f"`{shlex.join(settings.build.command)}` runs the candidate, with no network, for at most "
            f"{settings.build.timeout_seconds:g} seconds. The scorer, "
            f"`{shlex.join(settings.score.command)}`, then reads what it wrote in $HARNESS_OUT.\n\n"
            f"{CASE_FORMAT}\n\n{settings.cases or 'This task takes none.'}\n"
        )
        if self._read_only:
            shown = (as_data(f"read-only file {path}", text) for path, text in self._read_only.items())
            about += f"\n# Files that cannot be edited\n\n{''.join(shown)}"
        if omitted:
            about += (
                f"\nAlso present, but too large to show or not text: {one_line(', '.join(omitted), 2000)}\n"
            )
        return about

    def _copy_with(self, program: Program) -> Copy:
        task, tools = self._task, self._toolchain
        return Copy({**task.public, **program}, task.may_edit, tools.readable, tools.environment)

    def _quotable(self, *programs: Program) -> dict[str, list[str]]:
        files = {path: [text] for path, text in self._read_only.items()}
        for program in programs:
            for path, file in program.items():
                files.setdefault(path, []).append(file.text or "")
        return files


def describe_attempts(failed: Sequence[Candidate], scorer: str) -> str:
    def describe(candidate: Candidate) -> str:
        score = f", score {format_score(candidate.score or 0)}" if candidate.scorer == scorer else ""
        # A trusted step's traceback can quote hidden files.
        detail = (
            "The scorer failed on its output." if candidate.status == Fate.SCORER_ERROR else candidate.detail
        )
        return f"- {one_line(candidate.idea, 400)}\n  Outcome: {candidate.status}{score}. {detail}".rstrip()

    return "\n".join(clip(describe(candidate), 3000) for candidate in failed)


def _choose_read_only(task: Task) -> tuple[dict[str, str], list[str]]:
    """The scorer first, then the smallest, for as long as they fit."""
    others = [
        p for p in task.public if p != "task.toml" and not p.startswith("agents/") and not task.may_edit(p)
    ]
    trusted, shown, room = task.settings.trusted_scripts, {}, _READ_ONLY_CHARACTERS
    for path in sorted(others, key=lambda path: (path not in trusted, len(task.public[path].content))):
        file = task.public[path]
        if len(file.content) + len(path) <= room and file.text:
            shown[path] = file.text
            room -= len(file.content) + len(path)
    return shown, [path for path in others if path not in shown]


def _show(program: Program) -> str:
    return "".join(as_data(EDITABLE + path, file.text or "") for path, file in sorted(program.items()))


def _named(entry: Entry, prefix: str = "") -> dict[str, str]:
    values = entry.measurement.metrics | {"score": format_score(entry.score)}
    return {prefix + name: value for name, value in values.items()}


def _report(measurements: Mapping[str, str], entry: Entry) -> str:
    table = as_data("measurements", "\n".join(f"{name} = {value}" for name, value in measurements.items()))
    feedback = entry.measurement.feedback
    return f"\n# Measurements\n\n{table}{as_data('scorer feedback', feedback) if feedback else ''}"
