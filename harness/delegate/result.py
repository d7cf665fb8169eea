"""Reporting a delegated task: its JSON result, and the notes that go to stderr."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from harness.errors import FailClosedError, FailureKind, HarnessError
from harness.reports.phrases import describe_bill
from harness.spend.money import decimal_string
from harness.text import one_line
from harness.workspace.changes import describe_not_taken

if TYPE_CHECKING:  # a command that fails early needs only the result's shape, and routing is slow to import
    from harness.adapters.links import Link
    from harness.contracts.envelopes.base import Prose
    from harness.delegate.routes import DelegatedTask
    from harness.reports.summary import RunSummary
    from harness.routing.answer import RoleAnswer

_MAX_CHANGED_FILES_LENGTH = 2000


class TokenTotals(BaseModel):
    """The tokens of all of a task's requests."""

    input_tokens: int
    output_tokens: int


class Result(BaseModel):
    """What `harness delegate --json` prints. The keys and their order are a public interface."""

    model_config = ConfigDict(frozen=True)

    success: bool = False
    executor: str | None = None
    """The provider that answered, or else the last that was tried."""
    model: str | None = None
    task: str | None = None
    """The route's name."""
    duration_seconds: float = 0
    text: str = ""
    """The answer, or the path of the image that was saved."""
    escalated_from: str | None = None
    """The route's first link, if the task went to another."""
    fallback_used: bool = False
    error: str | None = None
    usage: TokenTotals | None = None
    cost_usd: str | None = "0"
    """None if any call was unmetered."""


@dataclass(frozen=True, kw_only=True)
class DelegateOutcome:
    """How a delegated task ended."""

    task: "DelegatedTask"
    answer: "RoleAnswer[Prose] | None"
    text: str
    summary: "RunSummary"
    stop: HarnessError | None
    duration_seconds: float

    @property
    def error(self) -> HarnessError | None:
        """Why the task failed. A stop that came after a whole answer counts only if it failed closed."""
        if self.stop and self.text and self.stop.exit_code != FailClosedError.exit_code:
            return None
        return self.stop

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 0

    def result(self) -> Result:
        first_link = self.task.chain[0]
        last_link = self._last_link()
        fell_back = last_link != first_link
        escalated_from = self.task.passed_over or (first_link if fell_back else None)
        return Result(
            success=self.error is None,
            executor=last_link.provider,
            model=self.answer.model if self.answer else None,
            task=self.task.role,
            duration_seconds=round(self.duration_seconds, 3),
            text=self.text,
            escalated_from=str(escalated_from) if escalated_from else None,
            fallback_used=fell_back,
            error=str(self.error) if self.error else None,
            usage=self._token_totals(),
            cost_usd=None if self.summary.unmetered else decimal_string(self.summary.cap.spent),
        )

    def notes(self) -> list[str]:
        """Lines that say who did the work, what fell short on the way, and what it cost."""
        summary = self.summary
        notes = []
        if self.task.passed_over:
            notes.append(f"{self.task.passed_over.provider} is running this command, so it was passed over")
        bill = f"{describe_bill(summary)} (run {summary.run.id})"
        if self.answer:
            return [*notes, *self._notes_on(self.answer), f"{_describe_author(self.answer)}; {bill}"]
        if self.task.writes_files and not self.task.has_tools and (summary.spend or summary.unmetered):
            notes.append("files in this folder may have been changed")
        return [*notes, bill]

    def _last_link(self) -> "Link":
        """The link that answered. If none did, the last that was tried, or else the first."""
        if self.answer:
            return self.answer.link
        failed = {failure.link for failure in self.summary.failures if failure.kind != FailureKind.NOT_SET_UP}
        tried = [link for link in self.task.chain if str(link) in failed]
        return tried[-1] if tried else self.task.chain[0]

    def _token_totals(self) -> TokenTotals | None:
        input_tokens = sum(row.input_tokens or 0 for row in self.summary.spend)
        input_tokens += sum(row.input_tokens or 0 for row in self.summary.unmetered)
        output_tokens = sum(row.output_tokens or 0 for row in self.summary.spend)
        output_tokens += sum(row.output_tokens or 0 for row in self.summary.unmetered)
        if not (input_tokens or output_tokens):
            return None
        return TokenTotals(input_tokens=input_tokens, output_tokens=output_tokens)

    def _notes_on(self, answer: "RoleAnswer[Prose]") -> list[str]:
        notes = []
        first_link = self.task.chain[0]
        if answer.link != first_link:
            causes = self._failures_of(first_link)
            notes.append(f"fell back from {first_link}: {causes[0] if causes else ''}")
        was_to_see_folder = self.task.has_tools or self.task.is_cli(first_link)
        if was_to_see_folder and not (answer.in_turns or self.task.is_cli(answer.link)):
            notes.append(f"{answer.link} has no tools, so it saw only the prompt and each --file")
        if any("truncated" in cause for cause in self._failures_of(answer.link)):
            notes.append("its first answer passed max_output_tokens, so it was asked for this shorter one")
        if self.task.writes_files:
            changed = one_line(", ".join(answer.changed), _MAX_CHANGED_FILES_LENGTH)
            notes.append(f"changed: {changed or 'nothing'}")
        if self.task.lacks_write_flag:
            notes.append("changed: nothing, as --write was not given")
        if answer.not_taken:
            notes.append(f"not taken from its copy: {describe_not_taken(answer.not_taken)}")
        return notes

    def _failures_of(self, link: "Link") -> list[str]:
        return [failure.latest for failure in self.summary.failures if failure.link == str(link)]


def _describe_author(answer: "RoleAnswer[Prose]") -> str:
    if answer.model is None:
        return f"{answer.link} answered, without naming its model"
    if answer.model == answer.link.model:
        return f"{answer.link} answered"
    return f"{answer.link} answered as {answer.model}"
