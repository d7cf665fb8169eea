"""This machine, as sandboxed commands and agents may use it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.errors import ConfigError, UnavailableError
from harness.sandbox.readable_paths import installed_software, leaving_out
from harness.sandbox.sandbox import Sandbox, choose_sandbox
from harness.sandbox.scratch import scratch_root
from harness.workspace.secret_filter import SecretFilter


@dataclass
class SandboxHost:
    """The sandbox that works on this machine, and the folders that no sandboxed command may read."""

    private: Sequence[Path]
    """The task's own folder, if there is one, and last the ledger's."""
    sandbox: Sandbox | None = None
    """None until `working_sandbox` has chosen one."""
    secrets: SecretFilter = field(default_factory=SecretFilter)

    @cached_property
    def software(self) -> list[Path]:
        """The system's programs and libraries and our own Python, less anything private among them."""
        return self.without_private(installed_software(sys.executable))

    def without_private(self, paths: Sequence[Path]) -> list[Path]:
        """Return paths that cover all of `paths` except the private folders and the scratch folders."""
        return list(leaving_out([*self.private, scratch_root()], paths))

    async def working_sandbox(self) -> Sandbox:
        """Return the sandbox, choosing it on first use. Raises UnavailableError if none works."""
        if self.sandbox is None:
            try:
                self.sandbox = await choose_sandbox(self.software)
            except ConfigError as error:
                # This fails only one link of a chain. Those that run no tools can still answer.
                raise UnavailableError(str(error)) from error
        return self.sandbox
