"""Recording what a command was denied that bubblewrap would have allowed, for the harness to explain."""

import marshal
import os

# The kinds of denial. `harness.sandbox.landlock` has the explanation for each.
TEMP_FOLDER = "temp_folder"
SYSTEM_V_IPC = "system_v_ipc"
UNIX_SOCKET = "unix_socket"
UNREADABLE_MEMORY = "unreadable_memory"
SHARED_PATH = "shared_path"


class DenialLog:
    """The first denial of each kind, kept in a file that the harness reads after the command ends."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._first_subjects: dict[str, str] = {}

    def record(self, kind: str, subject: str) -> None:
        """Record that `subject`, a path or the name of a system call, was denied."""
        if kind not in self._first_subjects:
            self._first_subjects[kind] = subject
            os.pwrite(self._descriptor, marshal.dumps(self._first_subjects), 0)
