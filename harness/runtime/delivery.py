"""Writing a run's files into the user's folder.

The ledger keeps each version of a pair run's files, and what any run last wrote, as a branch named
`RUN-version`. A version is one of the names below, or the label of a tournament's entry.
"""

import asyncio
from pathlib import Path

from harness.errors import LedgerError
from harness.files import Files
from harness.ledger.store import Ledger
from harness.workspace.write_back import write_back

START = "start"
"""The files as the run found them."""
RESULT = "result"
"""The implementer's latest files, or those of a tournament's winner."""
_APPLIED = "applied"
"""The files that were last written into the user's folder."""


def branch_name(run_id: str, version: str) -> str:
    return f"{run_id}-{version}"


def read_version(ledger: Ledger, run_id: str, version: str) -> Files | None:
    """Return one version of a run's files, or None if the run has no such version."""
    try:
        return ledger.repository.read(branch_name(run_id, version))
    except LedgerError:
        return None


async def apply_to_folder(
    files: Files, folder: Path, *, start: Files, ledger: Ledger, run_id: str
) -> list[str]:
    """Write `files` into the user's folder, and return the names that were written.

    A file is replaced only if it is still as in `start`, which the run found, or as the run last wrote it.
    """
    applied = read_version(ledger, run_id, _APPLIED)
    replaceable = [start] if applied is None else [start, applied]
    written = await asyncio.to_thread(write_back, folder, replaceable, files)
    await ledger.repository.commit(branch_name(run_id, _APPLIED), None, files, _APPLIED, whole=True)
    return written
