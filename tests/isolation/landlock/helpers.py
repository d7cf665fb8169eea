"""Running Python code under the Landlock sandbox, either as a candidate or directly."""

import json
import os
import sys
from typing import NamedTuple

import pytest

from harness.sandbox.execution import Execution, Limits
from harness.sandbox.landlock import run_in_landlock
from harness.sandbox.readable_paths import installed_software
from tests.support.provider import ENGINEER
from tests.support.terminal import never_repairing, proposes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
with_namespaces = pytest.mark.parametrize("machine", ["root-allowed", "user-allowed"], indirect=True)
without_namespaces = pytest.mark.parametrize("machine", ["root-blocked", "user-blocked"], indirect=True)

OUR_ACCOUNT = "root" if os.getuid() == 0 else "user"

# Starts a command as the given user, with no more rights than ours. It can block namespaces as Docker does.
LAUNCHER = """
import ctypes, os, struct, sys
libc, user, namespaces = ctypes.CDLL(None), sys.argv[1], sys.argv[2]
if (user == "root") != (os.getuid() == 0):
    name, uid, gid = 0 if user == "root" else 1000, os.getuid(), os.getgid()
    assert libc.unshare(0x10000000) == 0
    maps = {"setgroups": "deny", "uid_map": f"{name} {uid} 1", "gid_map": f"{name} {gid} 1"}
    for file, text in maps.items():
        with open(f"/proc/self/{file}", "w") as setting:
            setting.write(text)
if namespaces == "blocked":
    unshare = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, unshare), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert libc.prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""
# What each piece of code starts with. `show` ends the step, and puts a value in the candidate's record.
PRELUDE = """
import ctypes, errno, fcntl, json, multiprocessing, os, shutil, signal, socket, struct, subprocess, time
def show(value): raise SystemExit(json.dumps(value))
def sh(command): return subprocess.check_output(command, shell=True, text=True).strip()
def error_of(action):
    try: action()
    except OSError as error: return errno.errorcode[error.errno]
def mode(path): return oct(os.stat(path).st_mode & 0o7777)[2:]
"""


class Outcome(NamedTuple):
    status: str
    detail: str


class Machine:
    """Runs the harness under Landlock, as "root" or "user", with user namespaces "allowed" or "blocked"."""

    def __init__(self, terminal, provider, *, account, namespaces):
        self.terminal = terminal
        self.provider = provider
        self.launcher = (sys.executable, "-c", LAUNCHER, account, namespaces)
        terminal.environment["HARNESS_SANDBOX"] = "landlock"
        terminal.change("task.toml", '"-S", "program.py"', '"program.py"')

    def allow_reading(self, folder):
        self.terminal.change("task.toml", "goal", f'sandbox.read = ["{folder}"]\ngoal')

    def evaluate(self, *programs):
        """Propose each program as a candidate, and return their outcomes."""
        terminal = self.terminal
        self.provider.script(ENGINEER, never_repairing(*map(proposes, programs)))
        limits = ("--budget", 10, "--generations", len(programs), "--width", 1)
        result = terminal.harness(
            "run", terminal.task, "--routes", terminal.routes, *limits, under=self.launcher
        )
        assert result.code == 0, result.err
        rows = terminal.query("SELECT status, detail FROM candidates WHERE status != 'baseline'")
        return [Outcome(*row) for row in rows]

    def run_code(self, code):
        """Run code as a candidate's build step, and return the value that it passes to `show`."""
        indented = "".join(f" {line}\n" for line in code.splitlines())
        [outcome] = self.evaluate(PRELUDE + "if __name__ == '__main__':\n" + indented)
        output = outcome.detail.removeprefix("the build step exited with code 1: ")
        assert output.startswith(("{", "[")), outcome.detail
        return json.loads(output.splitlines()[0])


async def run_python(folder, code):
    """Run code directly in the sandbox, with `folder / "own"` as the one place that it may write."""
    own_folder = folder / "own"
    own_folder.mkdir(exist_ok=True)
    execution = Execution(
        command=[sys.executable, "-c", PRELUDE + code],
        folder=own_folder,
        environment={"PATH": os.defpath, "TMPDIR": str(own_folder)},
        readable=installed_software(sys.executable),
        writable=[own_folder],
        limits=Limits(timeout_seconds=30, memory_mb=1024, output_mb=1, disk_mb=10),
    )
    return await run_in_landlock(execution)
