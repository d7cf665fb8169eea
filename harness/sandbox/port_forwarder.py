"""Opens one port inside a sandbox, hands its listening socket to the harness, and then runs the command.

bubblewrap gives a command a private loopback interface, which nothing outside can reach. A socket keeps
the network in which it was made, so the harness can accept the command's connections on this one.

This runs as a script inside the sandbox, so it uses the standard library alone. Its arguments are the
descriptor of a Unix socket that leads to the harness, the port, and the command.
"""

import os
import signal
import socket
import sys


def main() -> None:
    channel_fd, port, *command = sys.argv[1:]
    with (
        socket.socket(fileno=int(channel_fd)) as channel,
        socket.create_server(("127.0.0.1", int(port))) as listener,
    ):
        socket.send_fds(channel, [b"."], [listener.fileno()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
