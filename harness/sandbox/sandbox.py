"""The sandboxes, and choosing one by trying it."""

import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.config import suggest
from harness.errors import ConfigError
from harness.sandbox.bubblewrap import run_in_bubblewrap
from harness.sandbox.child import Execution, Finished, Limits, run_child
from harness.sandbox.landlock import run_in_landlock
from harness.sandbox.scratch import scratch_folder
from harness.sandbox.seatbelt import run_in_seatbelt
from harness.text import one_line


@dataclass(frozen=True)
class Sandbox:
    name: str
    run: Callable[[Execution], Awaitable[Finished]]


NO_SANDBOX = Sandbox("none", run_child)
_FOR_THIS_SYSTEM = (
    [Sandbox("sandbox-exec", run_in_seatbelt)]
    if sys.platform == "darwin"
    else [Sandbox("bubblewrap", run_in_bubblewrap), Sandbox("landlock", run_in_landlock)]
)


async def choose_sandbox(software: Sequence[Path]) -> Sandbox:
    """The first that both runs a command and keeps a file from it. HARNESS_SANDBOX names one."""
    wanted = os.environ.get("HARNESS_SANDBOX")
    if not (choices := [sandbox for sandbox in _FOR_THIS_SYSTEM if not wanted or sandbox.name == wanted]):
        raise ConfigError(f"HARNESS_SANDBOX: {suggest(str(wanted), (s.name for s in _FOR_THIS_SYSTEM))}")
    faults = []
    for sandbox in choices:
        if not (fault := await _try(sandbox, software)):
            return sandbox
        faults.append(f"  {sandbox.name}: {fault}")
    advice = "Install bubblewrap, or pass --no-sandbox to run model-written code with all your own rights."
    raise ConfigError("\n".join(["no sandbox works on this machine:", *faults, advice]))


async def _try(sandbox: Sandbox, software: Sequence[Path]) -> str | None:
    async with scratch_folder() as scratch:
        (inside := scratch / "inside").mkdir()
        (scratch / "canary").write_text("seen\n")
        command = ["/bin/sh", "-c", "echo ran > proof; cat proof ../canary; true"]
        environment = {"PATH": os.defpath, "TMPDIR": str(inside)}
        done = await sandbox.run(
            Execution(command, inside, environment, software, [inside], Limits(30, 512, 1, 1))
        )
    return None if done.stdout == "ran\n" else one_line(done.stderr or done.fault or "it hides nothing")
