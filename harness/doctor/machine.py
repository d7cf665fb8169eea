"""Checks of this machine: git, the sandbox and the ledger."""

import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.doctor.check import Check
from harness.errors import ConfigError, LinkError
from harness.ledger.store import Ledger
from harness.workspace.host import SandboxHost


def check_git() -> Check:
    check = partial(Check, section="machine", name="git")
    if shutil.which("git"):
        return check(status="ok", detail="found")
    return check(status="problem", detail="not found", fix="install git")


async def check_sandbox(host: SandboxHost) -> Check:
    check = partial(Check, section="machine", name="sandbox")
    try:
        sandbox = await host.working_sandbox()
    except LinkError as error:
        # An error of several lines ends with its fix. One of a single line is about HARNESS_SANDBOX.
        earlier_lines, _, last_line = str(error).rpartition("\n")
        if earlier_lines:
            return check(status="problem", detail=earlier_lines, fix=last_line)
        return check(status="problem", detail=last_line, fix="unset HARNESS_SANDBOX")
    return check(status="ok", detail=sandbox.name)


def open_ledger(folder: Path, stack: ExitStack) -> tuple[Ledger | None, Check]:
    """Check that the ledger can be used, and open it on `stack` if it exists. None is ever created."""
    check = partial(Check, section="machine", name="ledger")
    fix = "name another with --ledger or HARNESS_LEDGER"
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return None, check(status="problem", detail=f"{nearest} cannot be written as a folder", fix=fix)
    try:
        ledger = stack.enter_context(Ledger(folder)) if Ledger.is_in(folder) else None
    except ConfigError as error:
        return None, check(status="problem", detail=str(error), fix=fix)
    return ledger, check(status="ok", detail=str(folder))
