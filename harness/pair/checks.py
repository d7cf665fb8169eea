"""Running the user's check commands on a copy of the files, in the sandbox."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from pydantic import BaseModel

from harness.keys import redacted, secrets_among
from harness.pair.runner_output import NamedResults, read_results
from harness.routing.table import RouteTable
from harness.sandbox.child import Limits
from harness.sandbox.sandbox import NO_SANDBOX
from harness.sandbox.scratch import scratch_folder
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.redaction import without_ignored_lines

_LIMITS = Limits(timeout_seconds=1800, memory_mb=16_384, output_mb=64, disk_mb=16_384)
_KEPT_OUTPUT = 6000


class CheckResult(BaseModel):
    """The result of one check."""

    command: str
    fault: str | None
    output: str
    tests: NamedResults | None = None
    """Of a check that failed, if it named each test that did."""
    lacks: list[str] = []
    """What its failure names that the user's tree has, and the copy does not."""

    @property
    def did_not_start(self) -> bool:
        return self.fault in ("exited with code 126", "exited with code 127") or self.output.startswith(
            "bwrap:"
        )

    def is_excused_by(self, before: "CheckResult") -> bool:
        """Whether it failed before the change too, and its named tests show that nothing new fails."""
        if not (self.tests and before.tests):
            return False
        return self.fault == before.fault and self.tests.is_no_worse_than(before.tests)


async def run_check(
    command: str,
    copy: Copy,
    left_out: Collection[str],
    host: SandboxHost,
    table: RouteTable,
    on_output: Callable[[], None],
) -> CheckResult:
    """`left_out` are the files that the user's tree has and `copy` lacks."""
    sandbox = await host.working_sandbox()
    variables = {}
    if sandbox is NO_SANDBOX:
        own = {name: value for name, value in os.environ.items() if not table.key_in(os.fsencode(value))}
        copy = replace(copy, toolchain=replace(copy.toolchain, environment=own))
        variables = {name: value for name, value in own.items() if name == "HOME"}
    async with scratch_folder() as scratch:
        done = await copy.run(
            scratch,
            ["/bin/sh", "-c", f"exec 2>&1\n{command}"],
            _LIMITS,
            sandbox,
            variables=variables,
            watch=lambda output: on_output() if output else None,
        )
    output = redacted(done.stdout + done.stderr, secrets_among(os.environ) | table.keys)
    shown = without_ignored_lines(output[-_KEPT_OUTPUT:], copy.older)
    if not done.fault:
        return CheckResult(command=command, fault=None, output=shown)
    # A test that fails for what the copy lacks may pass for the user, so it cannot count as an old failure.
    lacks = _lacking(output, left_out)
    tests = None if lacks else read_results(command, output)
    return CheckResult(command=command, fault=done.fault, output=shown, tests=tests, lacks=lacks)


def _lacking(output: str, left_out: Collection[str]) -> list[str]:
    """What the copy lacks that a check's output names."""
    named = [
        name for name in left_out if re.search(rf"(?<![\w.]){re.escape(os.path.basename(name))}\b", output)
    ]
    return [*named, ".git"] if "not a git repository" in output.lower() else named
