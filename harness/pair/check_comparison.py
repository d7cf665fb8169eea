"""Deciding whether a check holds a change back, from its results before and after the change.

A failing check holds the change back, unless it is excused. It is excused if it failed before the change
too, and the tests that it names show that nothing new fails.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.templates import render
from harness.text import one_line
from harness.workspace.check_result import CheckResult

_MAX_TEST_NAMES_CHARACTERS = 2000


@dataclass(frozen=True, kw_only=True)
class CheckComparison:
    """One check's results before and after a change."""

    before: CheckResult
    after: CheckResult

    @property
    def holds_change_back(self) -> bool:
        return bool(self.after.fault) and not self.is_excused

    @property
    def was_excused_in_format_1(self) -> bool:
        """Whether this result was stored by the release that excused any check that failed before.

        A resumed run follows that release's path and wording, so as to replay the calls that it paid for.
        The check still holds the change back from being applied.
        """
        return self.after.predates_named_tests and bool(self.before.fault) and not self.after.did_not_start

    @property
    def is_excused(self) -> bool:
        """Whether the check fails as it did before: with no new failing test, and no fewer that pass."""
        return self.after.fails_as_it_did(self.before)

    @property
    def why_not_excused(self) -> str | None:
        """Why a check that failed before the change holds it back all the same. None for any other check."""
        if not (self.before.fault and self.holds_change_back):
            return None
        reason = render(
            "pair",
            "why_not_excused.j2",
            lacks=one_line(", ".join(self.before.lacks)),
            before=self.before.tests,
            after=self.after.tests,
            new_failures=one_line(", ".join(self._new_failures), _MAX_TEST_NAMES_CHARACTERS),
        )
        return reason.removesuffix("\n")

    @property
    def _new_failures(self) -> list[str]:
        if not (self.before.tests and self.after.tests):
            return []
        return sorted(set(self.after.tests.failed) - set(self.before.tests.failed))


def compare_checks(*, before: Sequence[CheckResult], after: Sequence[CheckResult]) -> list[CheckComparison]:
    """Pair up two runs of the same checks."""
    return [CheckComparison(before=old, after=new) for old, new in zip(before, after, strict=True)]


def describe_existing_failure(result: CheckResult) -> str:
    """Tell the user what it means for the change that a check fails before any change is made."""
    if result.tests:
        return f"in the copy, so these cannot show a new fault: {', '.join(result.tests.failed)}"
    if result.lacks:
        cause = f"it may need {', '.join(result.lacks)}, which the copy lacks (see --include)"
    else:
        cause = "it names no failing tests (if it passes for you, see --no-sandbox)"
    return f"the change is held back unless {result.command} passes, since {cause}"
