"""Finding the user's repository, and recording it as a run first finds it, for a resume to work on."""

import asyncio
from pathlib import Path

from pydantic import BaseModel

from harness.errors import ConfigError
from harness.ledger.journal import StepKind
from harness.pair.local_changes import LocalChanges, find_local_changes
from harness.pair.request import PairRequest
from harness.runtime.context import RunContext
from harness.runtime.delivery import START, branch_name
from harness.text import one_line
from harness.workspace.git import Git, is_in_repository
from harness.workspace.listing import FolderListing
from harness.workspace.secret_filter import SecretFilter
from harness.workspace.snapshot import Snapshot


class StartingPoint(BaseModel):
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


def find_checkout() -> Path:
    """The top of the git working tree that holds the current folder."""
    if not is_in_repository(Path.cwd()):
        raise ConfigError(f"{Path.cwd()} is in no git repository: change to one, or run git init here")
    return Path(Git(Path.cwd()).line("rev-parse", "--show-toplevel")).resolve()


async def record_start(
    run: RunContext,
    request: PairRequest,
    *,
    listing: FolderListing,
    snapshot: Snapshot,
    secrets: SecretFilter,
) -> StartingPoint:
    """Store the files in the ledger and describe them. A resumed run gets its first description back."""

    async def record() -> StartingPoint:
        changes = await asyncio.to_thread(
            find_local_changes, listing, snapshot, secrets=secrets, base=request.base
        )
        is_reviewed = request.reviews_local_changes
        if is_reviewed:
            _require_something_to_review(changes, request.base)
        branch = branch_name(run.id, START)
        return StartingPoint(
            commit=await run.ledger.repository.commit(branch, None, snapshot.files, "As it was found"),
            dirty=changes.names,
            patch=changes.patch if is_reviewed else "",
            unseen=changes.unseen if is_reviewed else [],
            withheld=sorted(listing.files.keys() - snapshot.files),
        )

    return await run.journal.step(StepKind.SNAPSHOT, START, (), StartingPoint, record)


def _require_something_to_review(changes: LocalChanges, base: str | None) -> None:
    if not changes.names and not changes.unseen:
        raise ConfigError(f"there is nothing to review: no file differs from {base or 'HEAD'}")
    if set(changes.names) <= set(changes.unseen):
        unseen = one_line(", ".join(changes.unseen))
        raise ConfigError(f"there is nothing to review but {unseen}, which is secret or is not text")
