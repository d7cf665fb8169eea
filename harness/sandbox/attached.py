"""Running a program of the user's on our own terminal, with no limits, but not past our own end."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from harness.sandbox.child import WARDEN, for_warden


@dataclass(frozen=True)
class Attached:
    _warden: asyncio.subprocess.Process

    @classmethod
    async def start(cls, command: Sequence[str], environment: Mapping[str, str]) -> Self:
        stdin = os.dup(0)
        try:
            warden = await asyncio.create_subprocess_exec(
                *WARDEN, stdin=asyncio.subprocess.PIPE, env={}, pass_fds=[stdin]
            )
        finally:
            os.close(stdin)
        orders = {
            "command": list(command),
            "environment": dict(environment),
            "stdin": stdin,
            "attached": True,
        }
        (started := cls(warden))._tell(for_warden(orders))
        return started

    def send_signal(self, number: int) -> None:
        self._tell(bytes([number]))

    async def wait(self) -> int:
        """As a shell would give it."""
        code = await self._warden.wait()
        return code if code >= 0 else 128 - code

    def _tell(self, message: bytes) -> None:
        assert self._warden.stdin
        self._warden.stdin.write(message)
