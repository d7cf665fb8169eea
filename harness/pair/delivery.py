"""Writing a run's files into the user's repository.

The ledger keeps each version of the files as a branch named `RUN-version`. A version is one of the names
below, or the label of a tournament's entry.
"""

import asyncio

from harness.errors import LedgerError
from harness.files import Files
from harness.ledger.store import Ledger
from harness.pair.checkout import UserCheckout
from harness.workspace.write_back import write_back

START = "start"
"""The files as the run found them."""
RESULT = "result"
"""The implementer's latest files, or those of a tournament's winner."""
_APPLIED = "applied"
"""The files that were last written into the user's repository."""


def branch_name(run_id: str, version: str) -> str:
    return f"{run_id}-{version}"


def read_version(ledger: Ledger, run_id: str, version: str) -> Files | None:
    """Return one version of a run's files, or None if the run has no such version."""
    try:
        return ledger.repository.read(branch_name(run_id, version))
    except LedgerError:
        return None


async def apply_to_checkout(
    files: Files, checkout: UserCheckout, *, ledger: Ledger, run_id: str
) -> list[str]:
    """Write `files` into the user's repository, and return the names that were written.

    A file is replaced only if it is still as the run found it, or as the run last wrote it.
    """
    versions = [read_version(ledger, run_id, version) for version in (START, _APPLIED)]
    replaceable = [version for version in versions if version is not None]
    written = await asyncio.to_thread(write_back, checkout.root, replaceable, files)
    await ledger.repository.commit(branch_name(run_id, _APPLIED), None, files, _APPLIED, whole=True)
    return written
