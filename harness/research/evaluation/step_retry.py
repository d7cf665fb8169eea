"""The failure of one of a task's steps, and the policy for running that step again."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_incrementing

from harness.research.evaluation.measurement import Measurement
from harness.sandbox.scratch import empty_folders

_MAX_ATTEMPTS = 3
_WAIT_INCREMENT_SECONDS = 0.5
_KILLED_FROM_OUTSIDE = "exited with code 137"  # our own limits have other words

T = TypeVar("T")


class StepFailedError(Exception):
    """A step ended an evaluation. If it ran the program, that is invalid, whatever `outcome` says."""

    def __init__(self, step: str, message: str, outcome: Literal["invalid", "error"] = "error") -> None:
        super().__init__(f"the {step} step {message}")
        self.in_build = step in ("build", "bench")
        self.outcome: Literal["invalid", "error"] = "invalid" if self.in_build else outcome
        self.is_retryable = not self.in_build or message.startswith(_KILLED_FROM_OUTSIDE)
        """Whether the failure may be the machine's, and so is no verdict on the program."""

    def as_measurement(self) -> Measurement:
        """The seed is left at 0, for the caller to fill in."""
        return Measurement(outcome=self.outcome, seed=0, feedback=str(self), build_failed=self.in_build)


async def run_with_retries(run_step: Callable[[], Awaitable[T]], *, written_folders: Sequence[Path]) -> T:
    """Run one step, and run it again after a retryable failure, with the folders that it wrote emptied.

    Earlier steps are not run again, or a candidate that now and then gives the scorer nonsense would pass.
    """

    async def attempt() -> T:
        try:
            return await run_step()
        except StepFailedError as error:
            if error.is_retryable:
                await empty_folders(written_folders)
            raise

    policy = AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, StepFailedError) and error.is_retryable),
        stop=stop_after_attempt(_MAX_ATTEMPTS),
        wait=wait_incrementing(start=0, increment=_WAIT_INCREMENT_SECONDS),
        reraise=True,
    )
    return await policy(attempt)
