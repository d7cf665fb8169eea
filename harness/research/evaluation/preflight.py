"""What a run finds out before it spends, and `harness doctor` too.

The user's own program must pass its tests and have a score, and an edit must be able to change that score.
Its repeats then show the noise, and so the smallest gain that the run can detect.
"""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import BaseModel

from harness.events.reminders import reminding_of
from harness.events.stream import inform
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.invalid_start import require_usable_tests
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.paired_test import PairedTest
from harness.research.evaluation.reach import check_reach, check_reach_of_tests
from harness.research.task.definition import Program, Task
from harness.text import counted, one_line

_PROGRESS_SECONDS = 20
_MAX_RELATIVE_NOISE = 0.5
"""Beyond this, the score is too near zero for a share of it to mean much."""


class Preflight(BaseModel):
    """What proposers are told of the baseline. The journal stores it. Either field may be empty."""

    profile: str = ""
    noise: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The outcome of one check that does not stop the run."""

    name: str
    detail: str
    is_warning: bool = False


@dataclass(frozen=True, kw_only=True)
class PreflightChecks:
    """The checks of one task. Each raises `ConfigError` if no run can start, and reports what it finds."""

    task: Task
    evaluator: Evaluator
    sandbox_name: str
    report: Callable[[Finding], None]
    is_replay: bool = False
    """Whether the run is resumed, so that most results come from the journal at once."""

    async def check_tests(self) -> None:
        """Test the user's own program, which sets the result that candidates must match."""
        if not self.task.settings.test:
            return
        async with self.progress("running the tests"):
            tries = await self.evaluator.tests.test_original()
        result = self.evaluator.tests.original
        assert result
        require_usable_tests(self.task, result, self.sandbox_name)

        if result.fault:
            names = one_line(", ".join(result.failed))
            detail = f"these fail before any change, so they cannot show a new fault: {names}"
        elif len(tries) > 1:
            detail = "they passed only on a second try, so some may be flaky"
        elif result.tests_run is None:
            detail = "they pass, but print no count, so a change that makes them stop early would pass too"
        elif result.tests_run == 0:
            detail = "the command passes, but ran no test"
        else:
            detail = f"{counted(result.tests_run, 'test')} passed in {result.seconds:.1f} s"
            self.report(Finding(name="tests", detail=detail))
            return
        self.report(Finding(name="tests", detail=detail, is_warning=True))

    async def check_edits(self, original: Measurement, cases: list[str]) -> None:
        """Check that the editable files are what the scorer and the tests run."""
        async with self.progress("checking that edits reach the score"):
            warning = await check_reach(self.task, original, cases, self.evaluator)
            tests_warning = await check_reach_of_tests(self.task, self.evaluator)
        if warning:
            self.report(Finding(name="edits", detail=warning, is_warning=True))
        elif self.task.settings.bench:
            detail = "the benchmark runs the editable files: it fails with nonsense in their place"
            self.report(Finding(name="edits", detail=detail))
        if tests_warning:
            self.report(Finding(name="tests", detail=tests_warning, is_warning=True))

    async def study(self, program: Program, measurement: Measurement) -> Preflight:
        """Describe the noise of the program that the search starts from, and take its profile."""
        noise = _describe_noise(self.task, measurement)
        if noise:
            self.report(Finding(name="noise", detail=noise))
        elif self.task.settings.bench and measurement.is_exact:
            self.report(Finding(name="noise", detail="None was seen, so any gain can be detected."))

        bench = self.task.settings.bench
        is_training = bench and bench.metric and self.evaluator.is_slow(measurement)
        if not bench or is_training or not any(path.endswith(".py") for path in program):
            return Preflight(noise=noise)
        async with self.progress("taking the profile"):
            profile = await self.evaluator.profile(program)
        if profile:
            self.report(Finding(name="profile", detail=profile))
        return Preflight(noise=noise, profile=profile)

    @asynccontextmanager
    async def progress(self, activity: str) -> AsyncIterator[None]:
        """Say what is going on, every so often. A repository's commands are named at once."""
        if (self.task.settings.bench or self.task.settings.test) and not self.is_replay:
            inform(activity)
        with reminding_of(activity, every_seconds=_PROGRESS_SECONDS):
            yield


def _describe_noise(task: Task, measurement: Measurement) -> str:
    """Say how much a score varies, and the smallest gain that can be confirmed. Empty if it is exact."""
    if not measurement.error:
        return ""
    test = PairedTest.for_evaluations(measurement.seconds, task.settings.confirm_seconds, tried=1)
    deviation = measurement.error * math.sqrt(measurement.repeats)
    size = abs(measurement.score or 0)
    if deviation < _MAX_RELATIVE_NOISE * size:
        pairs = test.max_pairs(deviation / size)
        ratio = math.exp(test.smallest_gain(deviation / size, pairs))
        gain = ratio - 1 if task.settings.direction == "maximize" else 1 - 1 / ratio
        spread = f"{100 * deviation / size:.2g}%"
        smallest = f"{100 * gain:.2g}%"
    else:
        pairs = test.max_pairs()
        spread = f"{deviation:.2g}"
        smallest = f"{test.smallest_gain(deviation, pairs):.2g}"
    basis = f", going by {measurement.repeats} of them" if measurement.repeats > 1 else ""
    return (
        f"The score varies by about {spread} between measurements{basis}. The smallest gain that is likely "
        f"to be confirmed is about {smallest}, in up to {pairs} pairs."
    )
