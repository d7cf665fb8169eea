"""The sandboxes, and choosing one by trying it."""

import json
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.config import suggest
from harness.errors import ConfigError
from harness.process.bubblewrap import run_in_bubblewrap
from harness.process.child import Door, Finished, Job, Limits, run_child
from harness.process.scratch import scratch_folder
from harness.process.visibility import leaving_out
from harness.text import one_line

_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]


async def _in_landlock(job: Job) -> Finished:
    if exposed := [path for path in job.masked if any(map(path.is_relative_to, job.writable))]:
        raise ConfigError(
            f"Landlock cannot hide {exposed[0]} inside a folder that is written: install bubblewrap"
        )
    streams = ["/proc/self/fd/1", "/proc/self/fd/2"]  # for those that open /dev/stdout
    # Agents and GPU drivers need /proc. Landlock keeps other processes' memory and environment closed there.
    proc = ["/proc"] if job.network != "none" or job.devices else []
    readable = [*leaving_out(job.masked, job.readable), *proc]
    rules = {
        "readable": [*map(str, readable)],
        "writable": [*map(str, job.writable), *map(str, job.devices), *_DEVICES, *streams],
        "listable": [str(job.folder)],
        "network": job.network.port if isinstance(job.network, Door) else job.network,
    }
    return await run_child(job, rules)


async def _in_sandbox_exec(job: Job) -> Finished:
    def beneath(paths: Sequence[Path | str]) -> str:
        return " ".join(f"(subpath {json.dumps(os.path.realpath(p), ensure_ascii=False)})" for p in paths)

    system = ["/System/Library", "/System/Cryptexes", "/Library/Developer", "/private/var/db/dyld"]
    profile = f"""(version 1) (deny default)
        (allow process-exec process-fork file-read-metadata) (allow signal (target same-sandbox))
        (allow sysctl-read (sysctl-name-prefix "hw." "machdep." "kern.os" "kern.version" "kern.hostname"))
        (allow file-read* (literal "/") {beneath([*job.readable, *system])})
        (allow file-read* file-write* {beneath([*job.writable, *job.devices, *_DEVICES])})"""
    if job.masked:
        profile += f"(deny file-read* file-write* {beneath(job.masked)})"
    if isinstance(job.network, Door):
        profile += f'(allow sysctl-read) (allow network-outbound (remote tcp "localhost:{job.network.port}"))'
    elif job.network == "open":
        profile += "(allow sysctl-read mach-lookup system-socket network-outbound)"
    return await run_child(replace(job, command=["/usr/bin/sandbox-exec", "-p", profile, *job.command]))


@dataclass(frozen=True)
class Sandbox:
    name: str
    run: Callable[[Job], Awaitable[Finished]]


NO_SANDBOX = Sandbox("none", run_child)
_FOR_THIS_SYSTEM = (
    [Sandbox("sandbox-exec", _in_sandbox_exec)]
    if sys.platform == "darwin"
    else [Sandbox("bubblewrap", run_in_bubblewrap), Sandbox("landlock", _in_landlock)]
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
        done = await sandbox.run(Job(command, inside, environment, software, [inside], Limits(30, 512, 1, 1)))
    return None if done.stdout == "ran\n" else one_line(done.stderr or done.fault or "it hides nothing")
