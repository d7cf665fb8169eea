"""A real Dask scheduler and its workers, each a process of its own on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.terminal import wait_until

_DASK = Path(sys.executable).with_name("dask")


class Dask:
    def __init__(self, folder: Path, workers: int, variables: dict[str, str] | None = None) -> None:
        self._folder = folder / "dask"
        self._variables = variables or {}
        self._count = workers
        self._started = []
        self.workers = []

    def __enter__(self) -> "Dask":
        file = self._folder / "scheduler.json"
        protocol = "tls" if self._variables else "tcp"
        place = ("--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
        try:
            self.scheduler = self._start(
                "scheduler", *place, "--protocol", protocol, "--scheduler-file", file
            )
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
            self.add_workers(self._count)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def add_workers(self, count, *options, variables=None):
        place = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
        fresh = [
            self._start(
                "worker", self.address, *place, "--nthreads", "1", "--no-nanny", *options, variables=variables
            )
            for _ in range(count)
        ]
        for worker in fresh:
            wait_until(lambda worker=worker: "Registered to" in (worker.home / "log").read_text(), 120)
        self.workers += fresh

    def _start(self, *arguments, variables=None):
        (home := self._folder / str(len(self._started))).mkdir(parents=True)
        environment = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home), **self._variables}
        environment |= variables or {}
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [_DASK, *map(str, arguments)], cwd=home, env=environment, stdout=log, stderr=log
            )
        process.home = home
        self._started.append(process)
        return process
