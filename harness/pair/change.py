"""`Change`: an implementer's work as it stands after a round."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.contracts.envelopes.pair import Implementation
from harness.files import Files
from harness.pair.check_comparison import CheckComparison
from harness.workspace.changes import IgnoredChanges


@dataclass(frozen=True, kw_only=True)
class Change:
    """An implementer's edits so far, with what the harness found out about them."""

    files: Files
    """All the repository's files, with the edits made."""
    patch: str = ""
    """The diff from the files as the run found them."""
    claim: Implementation | None = None
    """The implementer's own account of its latest round. None before the first."""
    checks: Sequence[CheckComparison] = ()
    not_taken: IgnoredChanges = field(default_factory=dict)
    """What an agent did to its copy that is no edit of text, and so is not in `files`."""
    why_unfinished: str | None = None
    """Set if the latest round ran out of turns or dollars. It then has no claim and no checks."""

    @property
    def why_blocked(self) -> str | None:
        """The implementer's reason, if it says that it cannot carry out the plan."""
        if self.claim and self.claim.decision == "blocked":
            return self.claim.why
        return None

    @property
    def fails_a_check(self) -> bool:
        return any(check.holds_change_back for check in self.checks)

    @property
    def goes_to_review(self) -> bool:
        """Whether the change fails no check, or else fails only those that an earlier release excused."""
        return all(check.was_excused_in_format_1 for check in self.checks if check.holds_change_back)
