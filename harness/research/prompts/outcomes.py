"""Telling a proposer what became of a program: how it ran, why it failed, and what the judges said."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.ledger.candidates import Candidate
from harness.ledger.steps import StoredAnswer
from harness.research.evaluation.measurement import Measurement
from harness.research.prompts.rendering import render_prompt
from harness.research.prompts.withholding import detail_for_brief, shown_output, shown_verdicts
from harness.research.task.definition import Task
from harness.text import both_ends, format_score, one_line

# The most characters that a brief shows of each kind of text.
_IDEA_LIMIT = 400
_DETAIL_LIMIT = 1500
_VERDICT_LIMIT = 1500
_OUTPUT_LIMIT = 2000
_ATTEMPT_VERDICT_LIMIT = 600
_ATTEMPT_OUTPUT_LIMIT = 400


@dataclass(frozen=True, kw_only=True)
class ProgramRun:
    """What a role may know of one run of a program."""

    duration: str
    """Its seconds, beside those allowed. Empty if they are not known."""
    output: str
    """Both ends of what it printed. Empty if that is withheld."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the ledger has on a candidate that has ended."""

    record: Candidate
    measurement: Measurement | None = None
    """Its first, with the output. None if it was never evaluated, or was under another scorer."""
    answers: Mapping[str, StoredAnswer] = field(default_factory=dict)


def describe_run(
    task: Task, measurement: Measurement | None, output_limit: int = _OUTPUT_LIMIT
) -> ProgramRun:
    if measurement is None:
        return ProgramRun(duration="", output="")
    seconds = measurement.program_seconds
    if seconds is None and measurement.build_failed:  # no step ran after the build
        seconds = measurement.seconds
    allowed = task.settings.candidate_step.timeout_seconds
    duration = "" if seconds is None else f"{min(seconds, allowed):.2f} of the {allowed:g} seconds allowed"
    # A failed build's feedback has the end of its output already.
    output = "" if measurement.build_failed else shown_output(task, measurement, output_limit)
    return ProgramRun(duration=duration, output=output)


def describe_attempt(task: Task, outcome: Outcome) -> str:
    """Describe a candidate that failed, as one item of a list."""
    record = outcome.record
    run = describe_run(task, outcome.measurement, _ATTEMPT_OUTPUT_LIMIT)
    verdicts = [
        each for each in shown_verdicts(task, outcome.answers) if each.envelope.why not in record.detail
    ]
    return render_prompt(
        "parts/failed_attempt.j2",
        idea=one_line(record.idea, _IDEA_LIMIT),
        status=record.status,
        score=_current_score(task, record),
        detail=both_ends(detail_for_brief(task, record), _DETAIL_LIMIT),
        duration=run.duration,
        output=" | ".join(one_line(line, _ATTEMPT_OUTPUT_LIMIT) for line in run.output.splitlines() if line),
        verdicts=[_describe_verdict(each, _ATTEMPT_VERDICT_LIMIT) for each in verdicts],
    ).rstrip()


def describe_promotion(task: Task, outcome: Outcome, *, with_verdicts: bool) -> str:
    """Describe a candidate that was promoted, as one item of a list."""
    record = outcome.record
    score = _current_score(task, record) or "under another scorer"
    verdicts = shown_verdicts(task, outcome.answers) if with_verdicts else []
    lines = [f"  {_describe_verdict(each, _VERDICT_LIMIT)}" for each in verdicts]
    return "\n".join([f"- Score {score}: {one_line(record.idea, _IDEA_LIMIT)}", *lines])


def _current_score(task: Task, record: Candidate) -> str | None:
    return format_score(record.score or 0) if record.scorer == task.scorer else None


def _describe_verdict(answer: StoredAnswer, limit: int) -> str:
    return f"The {answer.role} ({answer.envelope.decision}): {both_ends(answer.envelope.why, limit)}"
