"""The result of a command that tests the user's code, and the rule that compares two such results.

A failure is excused if the command failed before the change too, and the tests that it names show that
nothing new fails. The journal stores these models, so their fields are a stored format.
"""

from pydantic import BaseModel

from harness.text import counted, one_line
from harness.workspace.runner_output import NamedResults

# A shell exits with these if a command is not executable, or is not found.
_CANNOT_START_FAULTS = ("exited with code 126", "exited with code 127")
_MAX_TEST_NAMES_CHARACTERS = 2000


class CheckResult(BaseModel):
    """The result of running one check."""

    command: str
    fault: str | None
    """How the check failed. None if it passed."""
    output: str
    """The end of what the check printed, with secrets taken out."""
    tests: NamedResults | None = None
    """The test results of a check that failed, if its output names every failing test."""
    lacks: list[str] = []
    """The files that a failure mentions, which the user's tree has and the copy does not."""

    @property
    def did_not_start(self) -> bool:
        """Whether the shell or the sandbox could not start the command."""
        return self.fault in _CANNOT_START_FAULTS or self.output.startswith("bwrap:")

    @property
    def predates_named_tests(self) -> bool:
        """Whether this is a failure from a ledger of format 1, whose release read no test names."""
        return bool(self.fault) and "tests" not in self.model_fields_set

    def fails_as_it_did(self, before: "CheckResult") -> bool:
        """Whether it fails as it did `before`: with no new failing test, and no fewer that pass."""
        if not (before.tests and self.tests):
            return False
        return self.fault == before.fault and self.tests.is_no_worse_than(before.tests)


class SuiteResult(CheckResult):
    """The result of a task's `[test]` command."""

    seconds: float = 0
    failed: list[str] = []
    """The failing tests that the output names, which may not be all of them."""
    tests_run: int | None = None
    """How many tests passed or failed, if the output tells."""

    def regression_from(self, before: "SuiteResult") -> str | None:
        """Say how this result is worse than that of the user's own program. None if it is not.

        No candidate can edit the tests, so one that has fewer of them run has failed, whatever its exit code.
        """
        if self.fault:
            return None if self.fails_as_it_did(before) else self._describe_failure(before)
        if before.tests_run and (self.tests_run or 0) < before.tests_run:
            ran = "no count of tests" if self.tests_run is None else f"{counted(self.tests_run, 'test')} run"
            return f"the tests exited with 0, but with {ran}, where the original ran {before.tests_run:,}"
        return None

    def _describe_failure(self, before: "SuiteResult") -> str:
        if new_failures := sorted(set(self.failed) - set(before.failed)):
            return f"these tests fail: {one_line(', '.join(new_failures), _MAX_TEST_NAMES_CHARACTERS)}"
        if self.tests and before.tests and self.tests.passed < before.tests.passed:
            return f"{self.tests.passed:,} of the tests pass, where {before.tests.passed:,} did"
        return f"the tests {self.fault}"
