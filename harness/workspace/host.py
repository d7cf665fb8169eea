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
from harness.workspace.snapshot import SecretFilter


@dataclass
class SandboxHost:
    """The sandbox that works here, and the folders that nothing in it may read."""

    private: Sequence[Path]
    """The task's own folder, if there is one, and last the ledger."""
    sandbox: Sandbox | None = None
    """None until one is needed."""
    secrets: SecretFilter = field(default_factory=SecretFilter)

    @cached_property
    def software(self) -> list[Path]:
        return self.without_private(installed_software(sys.executable))

    def without_private(self, paths: Sequence[Path]) -> list[Path]:
        return list(leaving_out([*self.private, scratch_root()], paths))

    async def working_sandbox(self) -> Sandbox:
        try:
            self.sandbox = self.sandbox or await choose_sandbox(self.software)
        except ConfigError as error:  # links with no tools can still answer
            raise UnavailableError(str(error)) from error
        return self.sandbox
