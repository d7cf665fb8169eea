"""What is kept of a step's output, for messages and for the log. Roles may be shown either."""

from harness.research.evaluation.step_retry import StepFailedError
from harness.research.evaluation.step_trees import StepRun
from harness.research.task.definition import Task
from harness.sandbox.execution import Finished
from harness.text import clip_middle
from harness.workspace.redaction import without_ignored_lines

_SHOWN_CHARACTERS = 2000
_LOG_CHARACTERS = 32_000
_SECONDS_DECIMALS = 3


def require_success(step_name: str, finished: Finished, task: Task) -> None:
    """Raise `StepFailedError`, with the end of its output, for a command that failed."""
    if finished.fault:
        output = _end_of(finished.stderr or finished.stdout, task)
        raise StepFailedError(step_name, f"{finished.fault}: {output}" if output else finished.fault)


def end_of_output(finished: Finished, task: Task) -> str:
    """The last lines of stdout, or else of stderr."""
    return _end_of(finished.stdout.strip() or finished.stderr, task)


def facts_of(run: StepRun, task: Task) -> dict[str, object]:
    """The fields of a `Measurement` that come from the step that ran the candidate."""
    return {
        "program_was_read": run.program_was_read,
        "program_seconds": round(run.finished.seconds, _SECONDS_DECIMALS),
        "log": _log_of(run.finished, task),
    }


def _log_of(finished: Finished, task: Task) -> str:
    """Both ends of stdout, and then both ends of stderr."""
    streams = (clip_middle(stream.rstrip(), _LOG_CHARACTERS) for stream in (finished.stdout, finished.stderr))
    return without_ignored_lines("\n".join(filter(None, streams)), task.ignored)


def _end_of(output: str, task: Task) -> str:
    return without_ignored_lines(output[-_SHOWN_CHARACTERS:], task.ignored).strip()
