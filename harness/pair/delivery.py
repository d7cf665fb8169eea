"""Writing a run's files into the repository. The ledger keeps them as the branches RUN-`name`."""

import asyncio

from harness.errors import LedgerError
from harness.files import Files
from harness.ledger.store import Ledger
from harness.pair.checkout import UserCheckout
from harness.workspace.write_back import write_back

START = "start"
RESULT = "result"
_APPLIED = "applied"


def kept(ledger: Ledger, run_id: str, name: str) -> Files | None:
    try:
        return ledger.repository.read(f"{run_id}-{name}")
    except LedgerError:
        return None


async def put_in_place(ledger: Ledger, run_id: str, tree: UserCheckout, files: Files) -> list[str]:
    """In place of whatever the run found or has put there. Gives the names that it wrote."""
    ours = [found for name in (START, _APPLIED) if (found := kept(ledger, run_id, name)) is not None]
    written = await asyncio.to_thread(write_back, tree.root, ours, files)
    await ledger.repository.commit(f"{run_id}-{_APPLIED}", None, files, _APPLIED, whole=True)
    return written
