"""Recording the repository as a run first finds it, so that a resume works on the same files."""

import asyncio

from pydantic import BaseModel

from harness.errors import ConfigError
from harness.ledger.journal import StepKind
from harness.pair.local_changes import LocalChanges, find_local_changes
from harness.pair.request import PairRequest
from harness.runtime.context import RunContext
from harness.runtime.delivery import START, branch_name
from harness.text import one_line
from harness.workspace.listing import FolderListing
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.snapshot import Snapshot


class RepoSnapshot(BaseModel):
    """The repository as the run first found it. The journal stores it, so its fields are a stored format."""

    commit: str
    """The commit in the ledger's own repository that holds the files."""
    dirty: list[str]
    """The files that the user had changed."""
    patch: str
    """The diff of those files. Empty unless the run reviews them."""
    unseen: list[str]
    """Changed files that the patch does not show."""
    withheld: list[str] = []
    """Files that are left out of the copy."""


async def record_start(
    run: RunContext,
    request: PairRequest,
    *,
    listing: FolderListing,
    snapshot: Snapshot,
    secrets: SecretFilter,
) -> RepoSnapshot:
    """Store the files in the ledger and describe them. A resumed run gets its first description back."""

    async def record() -> RepoSnapshot:
        changes = await asyncio.to_thread(
            find_local_changes, listing, snapshot, secrets=secrets, base=request.base
        )
        is_reviewed = request.reviews_local_changes
        if is_reviewed:
            _require_something_to_review(changes, request.base)
        branch = branch_name(run.id, START)
        return RepoSnapshot(
            commit=await run.ledger.repository.commit(branch, None, snapshot.files, "As it was found"),
            dirty=changes.names,
            patch=changes.patch if is_reviewed else "",
            unseen=changes.unseen if is_reviewed else [],
            withheld=sorted(listing.files.keys() - snapshot.files),
        )

    return await run.journal.step(StepKind.SNAPSHOT, START, (), RepoSnapshot, record)


def _require_something_to_review(changes: LocalChanges, base: str | None) -> None:
    if not changes.names and not changes.unseen:
        raise ConfigError(f"there is nothing to review: no file differs from {base or 'HEAD'}")
    if set(changes.names) <= set(changes.unseen):
        unseen = one_line(", ".join(changes.unseen))
        raise ConfigError(f"there is nothing to review but {unseen}, which is secret or is not text")
