"""Runs `harness` commands as forks of one process that has imported the package already.

Importing takes most of a short command's time, and the tests run thousands of them. Each fork is still a
process of its own, with its own environment, folder and streams, and it exits as any other does.
"""

import atexit
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from functools import cache
from tempfile import TemporaryFile

_PRELOADED = (
    "harness.research.run",
    "harness.research.rehearsal.server",
    "harness.delegate.run",
    "harness.pair.run",
    "harness.schedule.tick",
    "harness.reports.render.terminal",
)
_MAX_MESSAGE_BYTES = 100_000
_READ_BY_THE_INTERPRETER = ("PYTHON", "LANG", "LC_", "LD_", "TZ")
_in_use = threading.Lock()


def run_forked(arguments, environment, cwd, timeout):
    """Return the command's exit code, output and errors. None if it needs an interpreter of its own."""
    message = json.dumps({"arguments": arguments, "environment": environment, "cwd": str(cwd)}).encode()
    if len(message) > _MAX_MESSAGE_BYTES or any(
        name.startswith(_READ_BY_THE_INTERPRETER) for name in environment
    ):
        return None
    if not _in_use.acquire(blocking=False):
        return None
    try:
        return _run(_connection(), message, timeout)
    finally:
        _in_use.release()


def _run(connection, message, timeout):
    with TemporaryFile("a+") as out, TemporaryFile("a+") as err:
        connection.settimeout(timeout)
        socket.send_fds(connection, [message], [out.fileno(), err.fileno()])
        process_id = int(connection.recv(_MAX_MESSAGE_BYTES))
        try:
            code = int(connection.recv(_MAX_MESSAGE_BYTES))
        except BaseException:
            os.kill(process_id, signal.SIGKILL)
            connection.recv(_MAX_MESSAGE_BYTES)
            raise
        out.seek(0)
        err.seek(0)
        return code, out.read(), err.read()


@cache
def _connection():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env={"PATH": os.defpath},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def _serve(connection):
    """Fork for each request. This returns only in a fork, which has then taken on the request."""
    while True:
        message, streams, _, _ = socket.recv_fds(connection, _MAX_MESSAGE_BYTES, 2)
        if not message:
            sys.exit()
        if not (process_id := os.fork()):
            break
        for stream in streams:
            os.close(stream)
        connection.send(b"%d" % process_id)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]))

    connection.close()
    for number, stream in enumerate(streams, start=1):
        os.dup2(stream, number)
        os.close(stream)
    request = json.loads(message)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = ["harness", *request["arguments"]]


if __name__ == "__main__":
    from harness.cli import app

    app._skip_optional_imports()
    for module in _PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    _serve(socket.socket(fileno=int(sys.argv[1])))
    app.main()
