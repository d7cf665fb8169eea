"""What a role may read of how a program fared, where that could give away something hidden.

Where a task's inputs come from hidden files, a traceback or a stray print may quote them. An imported
evaluator is hidden too, from all but the judges. It runs in one step with the candidate, so that step's
output may be its own, and the judges may quote it.
"""

import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.steps import StoredAnswer
from harness.research.evaluation.measurement import Measurement
from harness.research.prompts.rendering import render_prompt
from harness.research.task.definition import Task
from harness.text import clip_middle
from harness.workspace.redaction import without_ignored_lines

_FAILED_BUILD = re.compile(r'the (?:build|bench) step (?:"[^"\n]*"|[^:\n])*')
# A line of Python's traceback, or a compiler's "path:line:".
_FRAME = re.compile(r'(?m)^ +File "([^"\n]+)", line (\d{1,5})\b|^[^\n]*?([\w./-]+):(\d{1,5}):')
_EXCEPTION = re.compile(r"(?m)^([A-Za-z_][\w.]*)(?::|$)")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?(e[-+]?\d{1,3})?")

_OUTPUT_CHARACTERS = 3000

_WITHHELD = "The details are withheld, since they may quote hidden inputs."
_SCORER_FAILED = "The scorer failed on its output."
_JUDGES_WORDS_WITHHELD = "The reason is withheld, since it may quote the evaluator."
_JUDGES = ("falsifier", "reviewer")
_EXPLAINED_WITHOUT_OUTPUT = (
    CandidateStatus.SCORER_ERROR,
    CandidateStatus.DROPPED,
    CandidateStatus.BAD_EDIT,
    CandidateStatus.DUPLICATE,
    CandidateStatus.KILLED,
    CandidateStatus.REJECTED,
    CandidateStatus.PROMOTED,
)


class _SourceLine(NamedTuple):
    path: str
    line: int


def withhold_hidden_inputs(task: Task, detail: str) -> str:
    """Return what a role may read of a candidate's outcome.

    If the task has hidden inputs, a failed build's output is reduced to the exception's name and its line.
    """
    detail = _without_evaluator(task, detail)
    failure = _FAILED_BUILD.search(detail)
    if not task.has_hidden_inputs or not failure or failure.end() == len(detail):
        return detail
    output = detail[failure.end() :].removeprefix(": ")
    text = render_prompt(
        "parts/withheld_output.j2",
        summary=detail[: failure.end()],
        exception=_last_known_exception(task, output),
        frame=_last_public_frame(task, output),
    )
    return text.removesuffix("\n")


def shown_feedback(task: Task, measurement: Measurement) -> str:
    """Return what a role's tools may show of a measurement's feedback.

    A role can ask for these again and again, so with hidden inputs even the scorer's words are left out.
    """
    if measurement.outcome == "error":  # a trusted step's traceback can quote hidden files
        return _SCORER_FAILED
    if not task.has_hidden_inputs or not measurement.feedback:
        return _without_evaluator(task, measurement.feedback)
    # A scorer's feedback can begin with anything that the program wrote.
    is_from_step = measurement.build_failed or task.settings.bench
    if is_from_step and _FAILED_BUILD.match(measurement.feedback):
        return withhold_hidden_inputs(task, measurement.feedback)
    return _WITHHELD


def shown_output(task: Task, measurement: Measurement, limit: int = _OUTPUT_CHARACTERS) -> str:
    """Return both ends of what a program printed, unless it could have read a file that no role gets."""
    if task.has_hidden_inputs or task.ignored or task.in_place or task.origin:
        return ""
    return clip_middle(measurement.log, limit)


def detail_for_brief(task: Task, record: Candidate) -> str:
    """Return the reason that a candidate ended as it did. A brief always has the scorer's feedback."""
    if record.status == CandidateStatus.SCORER_ERROR:  # a trusted step's traceback can quote hidden files
        return _SCORER_FAILED
    if task.origin and record.reached >= Milestone.CONFIRMED:  # from there on, it may be in a judge's words
        return _JUDGES_WORDS_WITHHELD
    return withhold_hidden_inputs(task, record.detail)


def shown_detail(task: Task, record: Candidate) -> str:
    """Like `shown_feedback`, for the reason that a candidate ended as it did."""
    is_failed_build = record.status == CandidateStatus.INVALID and _FAILED_BUILD.match(record.detail)
    is_safe = is_failed_build or record.status in _EXPLAINED_WITHOUT_OUTPUT
    if task.has_hidden_inputs and record.detail and not is_safe:
        return _WITHHELD
    return detail_for_brief(task, record)


def shown_verdicts(task: Task, answers: Mapping[str, StoredAnswer]) -> list[StoredAnswer]:
    """Select the judges' answers, unless the judges have read an evaluator that proposers may not."""
    return [] if task.origin else [answers[role] for role in _JUDGES if role in answers]


def shown_metrics(task: Task, measurement: Measurement) -> dict[str, str]:
    """Return the metrics that a role's tools may show. With hidden inputs, those are only the numbers."""
    metrics = measurement.metrics.items()
    return {name: value for name, value in metrics if not task.has_hidden_inputs or _NUMBER.fullmatch(value)}


def _without_evaluator(task: Task, text: str) -> str:
    """Remove the lines of an imported evaluator that a traceback quotes."""
    if not task.origin or task.origin.evaluator not in task.public:
        return text
    evaluator = task.origin.evaluator
    return without_ignored_lines(text, {evaluator: task.public[evaluator]}, "[a line of the evaluator]")


def _last_known_exception(task: Task, output: str) -> str | None:
    names: list[str] = _EXCEPTION.findall(output)
    return next((name for name in reversed(names) if _is_known_exception(task, name)), None)


def _last_public_frame(task: Task, output: str) -> _SourceLine | None:
    """The last place that `output` names in a file that roles can see."""
    for python_path, python_line, other_path, other_line in reversed(_FRAME.findall(output)):
        path = python_path or other_path
        if path in task.public:
            return _SourceLine(path, int(python_line or other_line))
    return None


def _is_known_exception(task: Task, name: str) -> bool:
    """Whether Python or the task's own code defines this exception. Any other name could be hidden data."""
    module, _, class_name = name.rpartition(".")
    value = vars(sys.modules.get(module or "builtins", sys)).get(class_name)
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    definition = f"class {class_name}(".encode()
    return not module and any(definition in file.content for file in task.public.values())
