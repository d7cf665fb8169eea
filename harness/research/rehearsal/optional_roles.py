"""Stand-ins for the optional roles: the scout, analyst, dissector, tuner and combinator."""

import re
from collections.abc import Iterator

from harness.contracts.envelopes.base import Edit, Evidence
from harness.contracts.envelopes.research import (
    MAX_KNOBS,
    MAX_POINTS,
    Advice,
    Dissection,
    Knob,
    Proposal,
    Tuning,
)
from harness.ledger.candidates import CandidateStatus
from harness.research.prompts import labels
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.rehearsal.core_roles import as_argument
from harness.research.task.evolve_blocks import editable_lines

_QUOTED_CHARACTERS = 300
_PLAIN_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NAMED_CONSTANT = re.compile(r"[\w :]+= ?(\d{1,9}(?:\.\d+)?);?(?: +(?:#|//).*)?")
_DIFF_HEADER = re.compile(r"(?m)^(\+\+\+ .*|@@ .*)\n")
_NEW_FILE_MARK = "+++ "
_REFUSED_BY_A_JUDGE = (CandidateStatus.KILLED, CandidateStatus.REJECTED)


def abstain(_: BriefReader) -> Advice:
    """An adviser that has no stand-in of its own: it always abstains."""
    why = "A stand-in has nothing to say here."
    return Advice(decision="abstain", why=why, evidence=as_argument(why))


def quote_documents(brief: BriefReader) -> Advice:
    """The scout: it quotes the first words of each of the task's documents."""
    quotes = [
        Evidence(kind="file", ref=path, text=text.strip()[:_QUOTED_CHARACTERS])
        for path, text in brief.read_only_files().items()
        if path.endswith(".md") and text.strip()
    ][:MAX_POINTS]
    if not quotes:
        return abstain(brief)
    return Advice(
        decision="advise",
        why="From the task's documents.",
        evidence=quotes,
        advice=[quote.text for quote in quotes],
    )


def name_largest_metric(brief: BriefReader) -> Advice:
    """The analyst: it names the metric with the largest value."""
    metrics = {
        name: float(value)
        for name, value in brief.measurements().items()
        if _PLAIN_NUMBER.fullmatch(value) and not name.endswith("score")
    }
    if not metrics:
        return abstain(brief)
    largest = max(metrics, key=lambda name: metrics[name])
    point = f"The largest metric is {largest}."
    return Advice(decision="advise", why=point, evidence=as_argument(point), advice=[point])


def list_dead_ends(brief: BriefReader) -> Dissection:
    """The dissector: it remembers what the judges refused, and shares the program out among the lanes."""
    lessons = brief.blocks.get(labels.LESSONS, "").splitlines()
    for attempt in brief.failed_attempts():
        if attempt.outcome.startswith(_REFUSED_BY_A_JUDGE):
            lessons.append(f"Refused: {attempt.idea}")
    distinct_lessons = list(dict.fromkeys(lessons))
    lanes = brief.lane_count()
    why = "From the outcomes."
    return Dissection(
        decision="direct",
        why=why,
        evidence=as_argument(why),
        lessons=distinct_lessons[-MAX_POINTS:],
        directions=[f"Work on part {lane} of {lanes} of the program." for lane in range(1, lanes + 1)],
    )


def name_constants(brief: BriefReader) -> Tuning:
    """The tuner: it offers a knob for each line that gives a number a name."""
    files = brief.editable_files()
    knobs = [knob for path, text in files.items() for knob in _knobs_in(path, text)][:MAX_KNOBS]
    why = f"{len(knobs)} named constants."
    return Tuning(decision="tune" if knobs else "abstain", why=why, evidence=as_argument(why), knobs=knobs)


def replay_change(brief: BriefReader) -> Proposal:
    """The combinator: it makes the other candidate's change again, where the same lines are still there."""
    files = brief.editable_files()
    edits = [
        edit
        for edit in hunks_as_edits(brief.blocks[labels.PARTNER_CHANGE])
        if files.get(edit.path, "").count(edit.old) == 1
    ]
    if not edits:
        why = "The two changes overlap."
        return Proposal(decision="abstain", why=why, evidence=as_argument(why))
    why = "Make the other candidate's change here too."
    return Proposal(decision="propose", why=why, evidence=as_argument(why), edits=edits)


def _knobs_in(path: str, text: str) -> Iterator[Knob]:
    for line, is_editable in zip(text.split("\n"), editable_lines(text), strict=True):
        constant = _NAMED_CONSTANT.fullmatch(line)
        if not is_editable or not constant:
            continue
        number = constant[1]
        # A knob is found by its text, so both the line and the number within it must be unique.
        if text.count(line) == 1 and line.count(number) == 1:
            low = float(number) / 2
            high = float(number) * 1.5 + 0.01  # above `low` even for a constant of 0
            yield Knob(path=path, old=line, value=number, low=low, high=high)


def hunks_as_edits(diff: str) -> Iterator[Edit]:
    """Turn each hunk of a unified diff into an edit."""
    path = ""
    for part in _DIFF_HEADER.split(diff):
        if part.startswith(_NEW_FILE_MARK):
            path = part.removeprefix(_NEW_FILE_MARK)
        old = _side_of_hunk(part, sign="-")
        new = _side_of_hunk(part, sign="+")
        if old and old != new:
            yield Edit(path=path, old=old, new=new)


def _side_of_hunk(hunk: str, sign: str) -> str:
    """A hunk's text before the change, for the sign "-", or after it, for "+"."""
    file_header = sign * 3
    lines = [line for line in hunk.split("\n") if line.startswith((" ", sign))]
    return "\n".join(line[1:] for line in lines if not line.startswith(file_header))
