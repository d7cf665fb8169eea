"""The records that every sandbox shares: a command to run, its limits, and how it ended."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from harness.sandbox.supervisor_protocol import START_FD

MEGABYTE = 1 << 20

OutputWatcher = Callable[[bytes], str | None]
"""Is given a command's new stdout several times a second. It may return a reason to end the command."""

ProgramWatcher = Callable[[Sequence[str]], str | None]
"""Is given the names of a command's running programs several times a second, and may end it likewise."""


class DiskUsage(NamedTuple):
    """The size of some folders, and the number of files and folders in them."""

    bytes: int
    entries: int


@dataclass(frozen=True)
class Limits:
    """The most that a command may use, counting every process that it starts."""

    timeout_seconds: float
    memory_mb: int
    output_mb: int
    disk_mb: int | None
    """None for a folder of the user's, which may be too large to keep measuring."""
    grace_seconds: float = 0
    """The time from SIGTERM to SIGKILL, for a command that passes a limit."""


@dataclass(frozen=True)
class ForwardedPort:
    """The one loopback port that a command may connect to, in place of a network."""

    port: int
    listen: Callable[[socket.socket], None]
    """Is given the port's listening socket, if the sandbox has a loopback interface of its own."""


@dataclass(frozen=True)
class Execution:
    """A command to run, with everything that it may use."""

    command: Sequence[str]
    folder: Path
    """Its working folder."""
    environment: Mapping[str, str]
    """All its variables. On Linux a sandbox needs TMPDIR among them, naming a writable folder."""
    readable: Sequence[Path]
    writable: Sequence[Path]
    limits: Limits
    network: ForwardedPort | Literal["none", "open"] = "none"
    masked: Sequence[Path] = ()
    """Parts of the readable and writable paths that it must not see."""
    stdin: bytes = b""
    watch: OutputWatcher | None = None
    devices: Sequence[Path] = ()
    """Device files that it may use, such as a GPU's."""
    watch_programs: ProgramWatcher | None = None
    initial_usage: DiskUsage | None = None
    """What `writable` holds at the start, if that is known, so that a large tree need not be walked."""
    announces_start: bool = False
    """Set by `timed`."""


@dataclass(frozen=True)
class Finished:
    """How a command ended, with the last part of what it printed."""

    fault: str | None
    """What went wrong, worded to follow the command's name. None if it exited with 0 inside its limits."""
    stdout: str
    stderr: str
    seconds: float
    """They include the sandbox's set-up, unless the execution is `timed`."""


def timed(execution: Execution) -> Execution:
    """Return an execution whose seconds are the command's own.

    A shell inside the finished sandbox tells the process supervisor that it is ready, and waits for the
    clock to start. So the command can neither start early nor hold the clock back.
    """
    script = f'echo >&{START_FD} && read _ <&{START_FD} && exec "$@" {START_FD}>&-'
    return replace(
        execution, command=["/bin/sh", "-c", script, "sh", *execution.command], announces_start=True
    )
