"""Running a job under bubblewrap."""

import asyncio
import os
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

from harness.sandbox.child import Execution, Finished, ForwardedPort, run_child

_DOORMAN = Path(__file__).with_name("doorman.py")


async def run_in_bubblewrap(job: Execution) -> Finished:
    as_root = os.geteuid() == 0  # bubblewrap cannot itself mount a device read-only
    if not isinstance(door := job.network, ForwardedPort):
        return await run_child(_wrapped(job), guard_devices=as_root)
    ours, theirs = socket.socketpair()
    loop = asyncio.get_running_loop()

    def take_listener() -> None:
        loop.remove_reader(ours)
        for descriptor in socket.recv_fds(ours, 16, 1)[1]:
            door.listen(socket.socket(fileno=descriptor))

    with ours, theirs:
        doorman = [
            sys.executable,
            "-I",
            "-S",
            "-c",
            _DOORMAN.read_text(),
            str(theirs.fileno()),
            str(door.port),
        ]
        loop.add_reader(ours, take_listener)
        try:
            inside = replace(job, command=[*doorman, *job.command])
            return await run_child(_wrapped(inside), keep=[theirs.fileno()], guard_devices=as_root)
        finally:
            loop.remove_reader(ours)


def _wrapped(job: Execution) -> Execution:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--share-net"] if job.network == "open" else []
    command += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    command += ["--bind", job.environment["TMPDIR"], "/dev/shm", "--bind", job.environment["TMPDIR"], "/tmp"]
    mounts = [(path, ["--ro-bind", str(path)]) for path in job.readable]
    mounts += [(path, ["--bind", str(path)]) for path in job.writable]
    mounts += [(path, ["--dev-bind", str(path)]) for path in job.devices]
    mounts += [(path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]) for path in job.masked]
    for path, options in sorted(mounts, key=lambda mount: len(mount[0].parts)):  # the innermost counts
        command += [*options, str(path)]
    command += [word for path in job.masked if path.is_dir() for word in ("--remount-ro", str(path))]
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(job.folder), "--", *job.command]
    return replace(job, command=command)
