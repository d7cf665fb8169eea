"""Running a check, which is a shell command of the user's, on a copy of the files in the sandbox."""

import asyncio
import os
import re
from collections.abc import Collection
from dataclasses import replace

from harness.aio import uninterrupted
from harness.events.stream import heartbeat
from harness.keys import redacted, secrets_among
from harness.routing.table import RouteTable
from harness.sandbox.execution import Limits
from harness.sandbox.sandbox import NO_SANDBOX
from harness.sandbox.scratch import scratch_folder
from harness.workspace.check_result import CheckResult
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.redaction import without_ignored_lines
from harness.workspace.runner_output import read_results

_LIMITS = Limits(timeout_seconds=1800, memory_mb=16_384, output_mb=64, disk_mb=16_384)
_KEPT_OUTPUT_CHARACTERS = 6000


async def run_check(
    command: str, copy: Copy, *, left_out: Collection[str], host: SandboxHost, table: RouteTable
) -> CheckResult:
    """Run one check in `copy`. `left_out` names the files that the user's tree has and `copy` lacks."""
    sandbox = await host.working_sandbox()
    variables = {}
    if sandbox is NO_SANDBOX:
        environment = _environment_without_keys(table)
        copy = replace(copy, toolchain=replace(copy.toolchain, environment=environment))
        if "HOME" in environment:
            variables["HOME"] = environment["HOME"]
    async with scratch_folder() as scratch:
        await uninterrupted(asyncio.to_thread(copy.lay_out, copy.folder_in(scratch)))
        shell = ["/bin/sh", "-c", f"exec 2>&1\n{command}"]
        process = await copy.run(scratch, shell, _LIMITS, sandbox, variables=variables, watch=_note_progress)

    output = redacted(process.stdout + process.stderr, secrets_among(os.environ) | table.keys)
    kept_output = without_ignored_lines(output[-_KEPT_OUTPUT_CHARACTERS:], copy.older)
    if not process.fault:
        return CheckResult(command=command, fault=None, output=kept_output)
    # A test that fails for what the copy lacks may pass for the user, so it cannot count as an old failure.
    lacks = _missing_files_named_in(output, left_out)
    tests = None if lacks else read_results(command, output)
    return CheckResult(command=command, fault=process.fault, output=kept_output, tests=tests, lacks=lacks)


def _environment_without_keys(table: RouteTable) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not table.key_in(os.fsencode(value))}


def _note_progress(new_output: bytes) -> None:
    if new_output:
        heartbeat()


def _missing_files_named_in(output: str, left_out: Collection[str]) -> list[str]:
    missing = []
    for name in left_out:
        if re.search(rf"(?<![\w.]){re.escape(os.path.basename(name))}\b", output):
            missing.append(name)
    if "not a git repository" in output.lower():
        missing.append(".git")
    return missing
