"""A real Dask scheduler and its workers, each a process of its own on loopback."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.terminal import wait_until

_DASK = Path(sys.executable).with_name("dask")
_ON_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


class Dask:
    """A cluster that runs for the length of a `with` block. With `variables`, it uses TLS."""

    def __init__(
        self,
        folder: Path,
        workers: int,
        variables: dict[str, str] | None = None,
        scheduler_variables: dict[str, str] | None = None,
    ) -> None:
        self._folder = folder / "dask"
        self._variables = variables or {}
        self._scheduler_variables = scheduler_variables
        self._initial_workers = workers
        self._started = []
        self.workers = []

    def __enter__(self) -> "Dask":
        file = self._folder / "scheduler.json"
        protocol = "tls" if self._variables else "tcp"
        options = (*_ON_LOOPBACK, "--port", "0", "--protocol", protocol, "--scheduler-file", file)
        try:
            self.scheduler = self._start("scheduler", *options, variables=self._scheduler_variables)
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
            self.add_workers(self._initial_workers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def add_workers(self, count, *options, variables=None):
        """Start more workers, and wait until the scheduler has them. A later option replaces an earlier."""
        new_workers = [
            self._start(
                "worker",
                self.address,
                *_ON_LOOPBACK,
                "--nthreads",
                "1",
                "--no-nanny",
                *options,
                variables=variables,
            )
            for _ in range(count)
        ]
        for worker in new_workers:
            wait_until(lambda worker=worker: "Registered to" in (worker.home / "log").read_text(), 120)
        self.workers += new_workers

    def _start(self, *arguments, variables=None):
        home = self._folder / str(len(self._started))
        home.mkdir(parents=True)
        environment = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home), **self._variables}
        environment |= variables or {}
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [_DASK, *map(str, arguments)], cwd=home, env=environment, stdout=log, stderr=log
            )
        process.home = home
        self._started.append(process)
        return process


def bytes_received(process):
    """What a scheduler or a worker has received on the connections that it still has open."""
    sockets = subprocess.run(["ss", "-tinp"], capture_output=True, text=True, check=True).stdout
    return sum(map(int, re.findall(rf"pid={process.pid},.*\n.*bytes_received:(\d+)", sockets)))
