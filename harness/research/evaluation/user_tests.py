"""Running a task's `[test]` command, and deciding whether a program has failed it.

A program passes if it does no worse than the user's own. A failure may be a flaky test, so it gets
another try.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from harness.events.stream import note
from harness.ledger.journal import Journal, StepKind
from harness.ledger.outputs import code_of
from harness.research.task.definition import Program, Task
from harness.workspace.check_result import SuiteResult

_SHOWN_OUTPUT_CHARACTERS = 2000


@dataclass(kw_only=True)
class UserTests:
    """The tests of one task, with the result that the user's own program gets from them."""

    task: Task
    run_tests: Callable[[Program], Awaitable[SuiteResult]]
    journal: Journal | None
    original: SuiteResult | None = field(default=None, init=False)
    """None until `test_original` has run, and for a task with no tests."""
    _passes: dict[str, SuiteResult] = field(default_factory=dict, init=False)
    """By digest. A program that has passed for a role's `evaluate` is not tested again as a candidate."""

    async def run_once(
        self, step: str | None, program: Program, is_final: Callable[[SuiteResult], bool] = lambda _: True
    ) -> SuiteResult:
        """Test a program, as the journal step `step` if that is given."""
        program = code_of(program)
        digest = self.task.digest(program)

        async def run() -> SuiteResult:
            return self._passes.get(digest) or await self.run_tests(program)

        if step and self.journal:
            result = await self.journal.step(StepKind.TESTS, step, digest, SuiteResult, run, is_final)
        else:
            result = await run()
        if self.original and not result.regression_from(self.original):
            self._passes[digest] = result
        return result

    async def test_original(self) -> list[SuiteResult]:
        """Test the user's own program, and keep the better of its tries. Return them all."""
        tries = [await self.run_once("baseline/tests", self.task.program, can_judge_by)]
        if tries[0].fault and not tries[0].did_not_start:
            tries.append(await self.run_once("baseline/tests/again", self.task.program, can_judge_by))
        self.original = min(tries, key=_badness)
        self._passes[self.task.digest(self.task.program)] = self.original
        return tries

    async def find_failure(self, step: str | None, program: Program) -> str | None:
        """Say why a program fails the tests, with the end of their output. None if it passes."""
        if self.original is None:
            return None
        result = await self.run_once(step and f"{step}/tests", program)
        regression = result.regression_from(self.original)
        if regression and result.fault:
            note("the tests failed, so they get another try", detail=regression)
            result = await self.run_once(step and f"{step}/tests/again", program)
            regression = result.regression_from(self.original)
        if regression is None:
            return None
        if self.task.hidden or self.task.has_hidden_inputs:  # roles read this, and the output may quote those
            note("the tests failed", detail=result.output)
            return regression
        return f"{regression}\n{result.output[-_SHOWN_OUTPUT_CHARACTERS:]}".strip()


def can_judge_by(result: SuiteResult) -> bool:
    """Whether a new failure could be told from this result: it passed, or it names all that failed."""
    return not result.fault or result.tests is not None


def _badness(result: SuiteResult) -> tuple[bool, bool, int]:
    return bool(result.fault), not can_judge_by(result), len(result.failed)
