"""The bubblewrap sandbox, which is the first choice on Linux.

bubblewrap (`bwrap`) starts a command in new namespaces: private views of the file system, the processes
and the network. The command sees only the paths that are mounted into its view.
"""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.sandbox.child import run_child
from harness.sandbox.execution import Execution, Finished, ForwardedPort

_PORT_FORWARDER = Path(__file__).with_name("port_forwarder.py")
_MAX_MESSAGE_BYTES = 16


async def run_in_bubblewrap(execution: Execution) -> Finished:
    """Run a command under bubblewrap."""
    if isinstance(execution.network, ForwardedPort):
        return await _run_with_forwarded_port(execution, execution.network)
    return await _run(execution)


async def _run(execution: Execution, pass_fds: Sequence[int] = ()) -> Finished:
    wrapped = replace(execution, command=_bwrap_command(execution))
    is_root = os.geteuid() == 0  # root owns the devices, and bubblewrap cannot itself mount one read-only
    return await run_child(wrapped, pass_fds=pass_fds, read_only_dev=is_root)


async def _run_with_forwarded_port(execution: Execution, forwarded: ForwardedPort) -> Finished:
    """Start the command through `port_forwarder.py`, and pass on the listening socket that it sends out."""
    harness_end, sandbox_end = socket.socketpair()
    loop = asyncio.get_running_loop()

    def receive_listener() -> None:
        loop.remove_reader(harness_end)
        _, descriptors, _, _ = socket.recv_fds(harness_end, _MAX_MESSAGE_BYTES, maxfds=1)
        for descriptor in descriptors:
            forwarded.listen(socket.socket(fileno=descriptor))

    with harness_end, sandbox_end:
        # The script goes as text, since its file may not be readable inside.
        forwarder = [sys.executable, "-I", "-S", "-c", _PORT_FORWARDER.read_text()]
        command = [*forwarder, str(sandbox_end.fileno()), str(forwarded.port), *execution.command]
        loop.add_reader(harness_end, receive_listener)
        try:
            return await _run(replace(execution, command=command), pass_fds=[sandbox_end.fileno()])
        finally:
            loop.remove_reader(harness_end)


def _bwrap_command(execution: Execution) -> list[str]:
    """The `bwrap` command line for an execution. Its options take effect in order."""
    temp_folder = execution.environment["TMPDIR"]
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if execution.network == "open":
        command.append("--share-net")
    command += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    command += ["--bind", temp_folder, "/dev/shm", "--bind", temp_folder, "/tmp"]
    command += _mount_options(execution)
    for path in execution.masked:
        if path.is_dir():
            command += ["--remount-ro", str(path)]
    command += ["--remount-ro", "/dev", "--remount-ro", "/"]
    command += ["--chdir", str(execution.folder), "--", *execution.command]
    return command


def _mount_options(execution: Execution) -> list[str]:
    """The options that mount each granted path at its own place, and cover each masked one."""
    mounts = [(path, ["--ro-bind", str(path)]) for path in execution.readable]
    mounts += [(path, ["--bind", str(path)]) for path in execution.writable]
    mounts += [(path, ["--dev-bind", str(path)]) for path in execution.devices]
    for path in execution.masked:
        empty_cover = ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]
        mounts.append((path, empty_cover))
    # Outer paths go first, so that the innermost mount is the one that counts.
    mounts.sort(key=lambda mount: len(mount[0].parts))
    options = []
    for destination, source_options in mounts:
        options += [*source_options, str(destination)]
    return options
