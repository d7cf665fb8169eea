"""The message of a promotion's commit: its idea, its measured gain and the judges' verdicts.

Git gives a meaning to how a line begins, as in a trailer or `fixup!`. So no line begins with a model's text.
"""

import re
import sqlite3
import textwrap
from collections.abc import Sequence

from harness.ledger import candidates, runs, steps
from harness.ledger.candidates import Candidate
from harness.ledger.rebuilds import REBUILD
from harness.reports.phrases import REHEARSAL, describe_gain
from harness.reports.views.result import SearchResult, read_result
from harness.research.export.choice import Promotion
from harness.text import one_line

_WIDTH = 72
_MAX_QUOTED_CHARACTERS = 2000
_JUDGES = ("falsifier", "reviewer")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?: |$)")
_CLAUSE_END = re.compile(r"[,;:]? (?:since|because|so|which|instead of|rather than) |[;:] | [(\N{EM DASH}]")
_MIN_CLAUSE_WORDS = 3


def commit_message(db: sqlite3.Connection, promotion: Promotion, caveats: Sequence[str]) -> str:
    """Describe a promotion. `caveats` say how the commit's files differ from those that were measured."""
    candidate = promotion.candidate
    run = runs.find(db, candidate.run_id)
    assert run
    is_rehearsal = run.book == "rehearsal"
    original = candidates.ever_led(db, run.id)[0]
    # A noisy score is compared only with those that were measured in turn with it.
    others = {other.id: other for other in (promotion.previous, original)}.values()
    compared = [
        other for other in others if other.id in candidate.compared_with or not candidate.compared_with
    ]
    results = [read_result(db, [other, candidate]) for other in compared or [original]]

    paragraphs = [_subject("Rehearsal" if is_rehearsal else "Improve", candidate, results[0])]
    if is_rehearsal:
        paragraphs.append(_wrapped(REHEARSAL))
    if candidate.role == REBUILD:
        paragraphs.append(_wrapped(candidate.idea))
    elif candidate.idea:
        paragraphs.append(_quoted(f"The {candidate.role}'s idea ({candidate.author})", candidate.idea))
    paragraphs += [_wrapped(_describe_result(result, original)) for result in results]
    if results[0].self_reported:
        paragraphs.append("The program gave its own score.")
    answers = steps.answers_by_role(db, run.id, candidate.step)
    for answer in filter(None, map(answers.get, _JUDGES)):
        heading = f"The {answer.role} ({answer.link}) said {answer.envelope.decision}"
        paragraphs.append(_quoted(heading, answer.envelope.why))
    paragraphs += map(_wrapped, caveats)
    paragraphs.append(f"See the evidence with harness show {candidate.id}")
    return "\n\n".join(paragraphs) + "\n"


def _subject(label: str, candidate: Candidate, result: SearchResult) -> str:
    """The idea's first sentence, or as many of its clauses as fit. Failing that, the change of score."""
    sentence = _SENTENCE_END.split(one_line(candidate.idea or "", _MAX_QUOTED_CHARACTERS))[0]
    clauses = [sentence[: end.start()] for end in _CLAUSE_END.finditer(sentence)]
    for text in (sentence, *reversed(clauses)):
        subject = f"{label}: {text}"
        is_whole = text == sentence or len(text.split()) >= _MIN_CLAUSE_WORDS
        if text and is_whole and len(subject) <= _WIDTH and text.count("(") == text.count(")"):
            return subject
    return f"{label}: score {describe_gain(result.baseline_score, result.best.score)}"


def _describe_result(result: SearchResult, original: Candidate) -> str:
    other = "the original program" if result.baseline.id == original.id else "the best before it"
    text = f"Against {other}, the score went {describe_gain(result.baseline_score, result.best.score)}."
    if not result.gain_interval:
        return text
    low, high = map(_percent, result.gain_interval)
    return f"{text} The gain's 95% interval is {low} to {high}."


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def _quoted(heading: str, text: str) -> str:
    return f"{_wrapped(heading)}:\n{_wrapped(text, indent='> ')}".rstrip()


def _wrapped(text: str, indent: str = "") -> str:
    line = one_line(text, _MAX_QUOTED_CHARACTERS)
    return textwrap.fill(
        line, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
