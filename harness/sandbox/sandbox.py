"""The list of sandboxes, and choosing one that works on this machine."""

import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.config import suggest
from harness.errors import ConfigError
from harness.sandbox.bubblewrap import run_in_bubblewrap
from harness.sandbox.child import run_child
from harness.sandbox.execution import Execution, Finished, Limits
from harness.sandbox.landlock import run_in_landlock
from harness.sandbox.scratch import scratch_folder
from harness.sandbox.seatbelt import run_in_seatbelt
from harness.text import one_line


@dataclass(frozen=True)
class Sandbox:
    """One way to run a command so that it can use only what its execution grants."""

    name: str
    run: Callable[[Execution], Awaitable[Finished]]


NO_SANDBOX = Sandbox("none", run_child)
"""Enforces the limits, but lets the command use every file and the network."""

# In order of preference.
_MACOS_SANDBOXES = [Sandbox("sandbox-exec", run_in_seatbelt)]
_LINUX_SANDBOXES = [Sandbox("bubblewrap", run_in_bubblewrap), Sandbox("landlock", run_in_landlock)]
_SANDBOXES = _MACOS_SANDBOXES if sys.platform == "darwin" else _LINUX_SANDBOXES

_PROBE_COMMAND = ("/bin/sh", "-c", "echo ran > proof; cat proof ../canary; true")
_PROBE_LIMITS = Limits(timeout_seconds=30, memory_mb=512, output_mb=1, disk_mb=1)


async def choose_sandbox(software: Sequence[Path]) -> Sandbox:
    """Return the first sandbox that proves to work, or raise ConfigError with why each does not.

    `software` are the paths that it takes to run a shell.
    """
    faults = []
    for sandbox in _sandboxes_to_try():
        fault = await _probe(sandbox, software)
        if not fault:
            return sandbox
        faults.append(f"  {sandbox.name}: {fault}")
    advice = "Install bubblewrap, or pass --no-sandbox to run model-written code with all your own rights."
    raise ConfigError("\n".join(["no sandbox works on this machine:", *faults, advice]))


def _sandboxes_to_try() -> list[Sandbox]:
    """All of this system's sandboxes, or only the one that HARNESS_SANDBOX names."""
    name = os.environ.get("HARNESS_SANDBOX")
    if not name:
        return _SANDBOXES
    for sandbox in _SANDBOXES:
        if sandbox.name == name:
            return [sandbox]
    known_names = [sandbox.name for sandbox in _SANDBOXES]
    raise ConfigError(f"HARNESS_SANDBOX: {suggest(name, known_names)}")


async def _probe(sandbox: Sandbox, software: Sequence[Path]) -> str | None:
    """Check that a sandbox both runs a command and hides a file from it. Return the fault, if any."""
    async with scratch_folder() as scratch:
        inside = scratch / "inside"
        inside.mkdir()
        (scratch / "canary").write_text("seen\n")
        execution = Execution(
            command=_PROBE_COMMAND,
            folder=inside,
            environment={"PATH": os.defpath, "TMPDIR": str(inside)},
            readable=software,
            writable=[inside],
            limits=_PROBE_LIMITS,
        )
        result = await sandbox.run(execution)
    if result.stdout == "ran\n":
        return None
    return one_line(result.stderr or result.fault or "it hides nothing")
