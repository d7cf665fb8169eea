"""The checks that a run makes of a task's own program before it spends, on this machine or on a worker."""

import time

from harness.doctor.check import Check, CheckStatus
from harness.research.evaluation.estimate import estimate
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.invalid_start import require_valid_start
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.output_builds import give_original_an_output
from harness.research.evaluation.preflight import Finding, PreflightChecks
from harness.research.evaluation.step_runner import StepRunner
from harness.research.task.definition import Task
from harness.text import format_score


class BaselineChecks:
    """Runs the checks, and adds each finding to `checks`. Raises `ConfigError` if no run could start."""

    def __init__(self, task: Task, runner: StepRunner, sandbox_name: str, checks: list[Check]) -> None:
        self.checks = checks
        self._task = task
        self._sandbox_name = sandbox_name
        self._evaluator = Evaluator(task, runner, None)
        self._preflight = PreflightChecks(
            task=task, evaluator=self._evaluator, sandbox_name=sandbox_name, report=self._report
        )

    async def score(self) -> Measurement:
        """Test and measure the unchanged program, and check that edits reach its score."""
        await self._preflight.check_tests()
        started = time.monotonic()
        async with self._preflight.progress("measuring the baseline"):
            await give_original_an_output(self._evaluator, self._sandbox_name)
            baseline = await estimate(self._evaluator, "baseline", self._evaluator.original, [])
        seconds = time.monotonic() - started
        require_valid_start(self._task, baseline, self._sandbox_name)
        await self._preflight.check_edits(baseline, [])
        self._report(Finding(name="baseline", detail=_describe_baseline(baseline, seconds)))
        return baseline

    async def study(self, baseline: Measurement) -> None:
        """Describe the baseline's noise, and take its profile."""
        await self._preflight.study(self._task.program, baseline)
        if baseline.mean_of:
            detail = f"it is the mean of {', '.join(baseline.mean_of)}"
            self._report(Finding(name="score", detail=detail, is_warning=True))

    def _report(self, finding: Finding) -> None:
        status: CheckStatus = "warning" if finding.is_warning else "ok"
        detail = finding.detail.partition("\n")[0] if finding.name == "profile" else finding.detail
        self.checks.append(Check(section="task", name=finding.name, status=status, detail=detail))


def _describe_baseline(baseline: Measurement, seconds: float) -> str:
    noise = (
        f"noisy, with a standard error of {baseline.error:.2g}" if baseline.error else "the same each time"
    )
    return (
        f"{format_score(baseline.score or 0)}; {noise}; {baseline.repeats} measurements took {seconds:.1f} s"
    )
