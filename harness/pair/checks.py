"""Running a check, which is a shell command of the user's, on a copy of the files in the sandbox."""

import os
import re
from collections.abc import Collection
from dataclasses import replace

from pydantic import BaseModel

from harness.events.stream import heartbeat
from harness.keys import redacted, secrets_among
from harness.pair.runner_output import NamedResults, read_results
from harness.routing.table import RouteTable
from harness.sandbox.execution import Limits
from harness.sandbox.sandbox import NO_SANDBOX
from harness.sandbox.scratch import scratch_folder
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.redaction import without_ignored_lines

_LIMITS = Limits(timeout_seconds=1800, memory_mb=16_384, output_mb=64, disk_mb=16_384)
_KEPT_OUTPUT_CHARACTERS = 6000
# A shell exits with these if a command is not executable, or is not found.
_CANNOT_START_FAULTS = ("exited with code 126", "exited with code 127")


class CheckResult(BaseModel):
    """The result of running one check. The journal stores it, so its fields are a stored format."""

    command: str
    fault: str | None
    """How the check failed. None if it passed."""
    output: str
    """The end of what the check printed, with secrets taken out."""
    tests: NamedResults | None = None
    """The test results of a check that failed, if its output names every failing test."""
    lacks: list[str] = []
    """The files that a failure mentions, which the user's tree has and the copy does not."""

    @property
    def did_not_start(self) -> bool:
        """Whether the shell or the sandbox could not start the command."""
        return self.fault in _CANNOT_START_FAULTS or self.output.startswith("bwrap:")

    @property
    def predates_named_tests(self) -> bool:
        """Whether this is a failure from a ledger of format 1, whose release read no test names."""
        return bool(self.fault) and "tests" not in self.model_fields_set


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
