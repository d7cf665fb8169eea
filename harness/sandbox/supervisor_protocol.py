"""How the harness starts `process_supervisor.py`, and what it sends to that script's stdin.

First comes one `SupervisorConfig`. Each byte after that is the number of a signal to pass on to the
command. Closing stdin has the supervisor kill the command, with all that it started.

The configs are plain dicts in `marshal`'s format, because the script can read those with no slow import.
"""

import marshal
import sys
from pathlib import Path
from typing import TypedDict

SUPERVISOR_COMMAND = [sys.executable, "-I", "-S", str(Path(__file__).with_name("process_supervisor.py"))]
START_FD = 9
"""Where a timed command says that it is ready. `sh` can name no higher descriptor."""
_LENGTH_BYTES = 4


class LandlockConfig(TypedDict):
    """What a command may use under the Landlock sandbox."""

    readable: list[str]
    writable: list[str]
    devices: list[str]
    """Files that it may read and write, but whose attributes it may not change."""
    listable: list[str]
    """Folders in which it may read the names, but not the files."""
    network: int | str
    """The one TCP port that it may connect to, or "none" or "open"."""
    temp_folder: str
    """Its own temporary folder."""
    mount_temp_folder: bool
    """Whether to mount that folder at /tmp and /dev/shm. If not, those two are partly emulated."""
    denial_log_fd: int
    """An inherited file, in which the supervisor records what it denied."""


class SupervisorConfig(TypedDict):
    """The command that a process supervisor is to run, and how to confine it."""

    command: list[str]
    environment: dict[str, str]
    stdin_fd: int
    """An inherited descriptor, which becomes the command's stdin."""
    attached: bool
    """Whether the command stays in our process group, on the user's terminal. Then nothing below applies."""
    max_file_bytes: int | None
    read_only_dev: bool
    """Whether to keep root from changing the modes of the files in /dev."""
    landlock: LandlockConfig | None
    seconds_fd: int | None
    """An inherited file, for the seconds of a command that announces its start on `START_FD`."""


def encode_config(config: SupervisorConfig) -> bytes:
    """The first message to a supervisor: the length of its config, and then the config."""
    payload = marshal.dumps(dict(config))
    return len(payload).to_bytes(_LENGTH_BYTES) + payload


def encode_signal(number: int) -> bytes:
    """The message that has a supervisor send this signal to its command."""
    return bytes([number])
