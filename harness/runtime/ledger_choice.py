"""Choosing the ledger for a command that spends on a task, so that it escapes no standing cap."""

import os
import shlex
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import budgets
from harness.ledger.store import Ledger
from harness.paths import ledger_folder, task_folder


def ledger_to_spend_from(
    chosen: str | os.PathLike[str] | None, task: Path | None, *, rehearse: bool = False
) -> Path:
    """Like `ledger_folder`, but refuse if the task leads away from a standing cap that was set from here."""
    folder = ledger_folder(chosen, task)
    here = ledger_folder(chosen)
    if rehearse or task is None or folder == here or not Ledger.is_in(here):
        return folder
    with Ledger(here) as ledger:
        standing = ledger.database.call(budgets.every)
    if any(budget.task in (None, str(task_folder(task))) for budget in standing):
        raise ConfigError(
            f"the standing cap on {here} would not bind this task, whose workspace has its own ledger. "
            f"To keep the cap, pass --ledger {shlex.quote(str(here))}. "
            f"To go without it, pass --ledger {shlex.quote(str(folder))}"
        )
    return folder
