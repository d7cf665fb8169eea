"""Checking that the editable files are what a task's commands run, in any language.

The check is to put nonsense in every editable file. A command that does as it did before is running some
other copy of that code, such as an installed one.
"""

import math

from harness.errors import ConfigError
from harness.files import File
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Program, Task
from harness.text import counted, one_line

_NONSENSE_FILE = File(b")( This is no program in any language.\n")
_NOISE_IN_DEVIATIONS = 4
_NOISE_OF_ONE_TIMING = 0.5
"""The share by which one timing may be off, however steady the others were."""
_MAX_NAMED_FILES = 5
_OTHER_COPY = "The steps may be using an installed or another copy of that code"
_OTHER_COPY_IN_BENCH = (
    "It may be using an installed copy of that code, or a build from before. "
    "Have the command build and run what is in its own folder, or name other files with --edit"
)


async def check_reach(
    task: Task, original: Measurement, cases: list[str], evaluator: Evaluator
) -> str | None:
    """Refuse a task whose score no edit can change. Return a warning where that is likely, but not sure."""
    nonsense = await evaluator.measure("reach", _nonsense_program(task), cases)
    if nonsense.score is None:
        return None
    if task.settings.bench:
        return _judge_benchmark(task, original, nonsense)
    if task.keeps_output and not nonsense.program_was_read:  # a random build gives another score anyway
        finding = f"the build still gives a valid output with {_describe_nonsense(task)}"
        raise _no_reach(task, f"{finding}, which it never opens. {_OTHER_COPY}")
    if not _has_same_score(original, nonsense):
        return None

    finding = f"the score stays the same with {_describe_nonsense(task)}"
    if not nonsense.program_was_read:
        raise _no_reach(task, f"{finding}, which the build never opens. {_OTHER_COPY}")
    output_differs = nonsense.metrics != original.metrics or nonsense.feedback != original.feedback
    if original.is_exact and output_differs:
        return None
    return f"{finding}, so it may be that no edit can reach it. {_OTHER_COPY}"


async def check_reach_of_tests(task: Task, evaluator: Evaluator) -> str | None:
    """Return a warning if the tests pass whatever is in the editable files."""
    tests = evaluator.tests
    if tests.original is None:
        return None
    result = await tests.run_once("reach/tests", _nonsense_program(task))
    if result.regression_from(tests.original):
        return None
    return f"the tests pass with {_describe_nonsense(task)}, so they guard nothing. {_OTHER_COPY}"


def _judge_benchmark(task: Task, original: Measurement, nonsense: Measurement) -> str:
    """Raise or warn about a benchmark that gave nonsense a score, as one that runs the code should not."""
    finding = f"the benchmark still gives a score with {_describe_nonsense(task)}"
    if not nonsense.program_was_read:
        raise _no_reach(task, f"{finding}, which it never opens. {_OTHER_COPY_IN_BENCH}")
    if task.is_scored_by_time:
        is_unreached = math.isclose(nonsense.score or 0, original.score or 0, rel_tol=_NOISE_OF_ONE_TIMING)
    else:
        is_unreached = nonsense.score == original.score
    if is_unreached:
        raise _no_reach(task, f"{finding}, and much the same one. {_OTHER_COPY_IN_BENCH}")
    return (
        f"{finding}. If that is code, then the command either runs another copy of it, or hides its "
        "failures, so that a broken program may seem better"
    )


def _has_same_score(original: Measurement, other: Measurement) -> bool:
    noise = _NOISE_IN_DEVIATIONS * original.error * math.sqrt(original.repeats + 1)
    return abs((other.score or 0) - (original.score or 0)) <= noise


def _nonsense_program(task: Task) -> Program:
    return dict.fromkeys(task.program, _NONSENSE_FILE)


def _describe_nonsense(task: Task) -> str:
    if len(task.program) > _MAX_NAMED_FILES:
        return f"nonsense in place of all {counted(len(task.program), 'editable file')}"
    return f"nonsense in place of {one_line(', '.join(task.program))}"


def _no_reach(task: Task, detail: str) -> ConfigError:
    return ConfigError(f"{task.folder}: no edit can reach the score: {detail}")
