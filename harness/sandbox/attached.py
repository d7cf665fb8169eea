"""Running a program of the user's on our own terminal, with no sandbox and no limits."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from harness.sandbox.child import SIGNAL_EXIT_BASE
from harness.sandbox.supervisor_protocol import (
    SUPERVISOR_COMMAND,
    SupervisorConfig,
    encode_config,
    encode_signal,
)


@dataclass(frozen=True)
class AttachedProcess:
    """A running program that shares our stdin, stdout and stderr, and is killed if the harness ends."""

    _supervisor: asyncio.subprocess.Process

    @classmethod
    async def start(cls, command: Sequence[str], environment: Mapping[str, str]) -> Self:
        stdin_fd = os.dup(0)  # the supervisor's own stdin carries our messages
        try:
            supervisor = await asyncio.create_subprocess_exec(
                *SUPERVISOR_COMMAND, stdin=asyncio.subprocess.PIPE, env={}, pass_fds=[stdin_fd]
            )
        finally:
            os.close(stdin_fd)
        config = SupervisorConfig(
            command=list(command),
            environment=dict(environment),
            stdin_fd=stdin_fd,
            attached=True,
            max_file_bytes=None,
            read_only_dev=False,
            landlock=None,
            seconds_fd=None,
        )
        process = cls(supervisor)
        process._send(encode_config(config))
        return process

    def send_signal(self, number: int) -> None:
        self._send(encode_signal(number))

    async def wait(self) -> int:
        """Wait for the program to end, and return its exit code as a shell would give it."""
        code = await self._supervisor.wait()
        return code if code >= 0 else SIGNAL_EXIT_BASE - code

    def _send(self, message: bytes) -> None:
        assert self._supervisor.stdin
        self._supervisor.stdin.write(message)
