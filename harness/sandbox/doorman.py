"""Opens one port on a sandbox's own loopback, hands it to the harness outside, and becomes the command.

It runs as a script inside the sandbox, on the standard library alone.
"""

import os
import signal
import socket
import sys


def main() -> None:
    descriptor, port, *command = sys.argv[1:]
    with (
        socket.socket(fileno=int(descriptor)) as channel,
        socket.create_server(("127.0.0.1", int(port))) as door,
    ):
        socket.send_fds(channel, [b"door"], [door.fileno()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
