"""What the evaluator needs of whatever runs a task's steps."""

from collections.abc import Sequence
from typing import Protocol

from harness.files import Files
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Program
from harness.workspace.check_result import SuiteResult


class StepRunner(Protocol):
    """Runs a task's steps, here or on a cluster. A `program` may leave out the files that are unchanged."""

    async def measure_in_turn(
        self, programs: Sequence[Program], cases: Sequence[str], seed: int
    ) -> list[Measurement]:
        """Evaluate programs back to back on one machine, up to the first that fails."""

    async def build(self, program: Program, cases: Sequence[str], seed: int) -> tuple[Measurement, Files]:
        """Build and score a new output, from the one that `program` has. It is empty if the build fails."""

    async def test(self, program: Program, original: SuiteResult | None = None) -> SuiteResult:
        """Run the task's `[test]` once, untimed.

        `original` is the result of the task's own program, by which a cluster tells that a worker is broken.
        """

    async def profile(self, program: Program) -> str:
        """List the editable Python functions in which `[bench]` spends its time. Empty if there are none."""
