"""A command that runs on by itself. Its id is its run's, whose folder keeps what it prints."""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import ConfigError
from harness.ledger import runs
from harness.ledger.locks import is_locked, locked
from harness.ledger.store import Ledger
from harness.runtime.context import JOB_VARIABLE

STALLED_SECONDS = 600
_RUN_AND_KEEP_CODE = '"$@"; echo $? > "$0"'


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def alive(self) -> bool:
        return is_locked(self.folder / "job.lock")

    @property
    def exit_code(self) -> int | None:
        with suppress(OSError, ValueError):
            return int((self.folder / "job.code").read_text())
        return None

    def printed(self, stream: str) -> str:
        return (self.folder / f"job.{stream}").read_text(encoding="utf-8", errors="replace")

    def forget(self) -> None:
        """For one that goes on in the foreground, and so is a job no more."""
        (self.folder / "job.json").unlink(missing_ok=True)

    def wait(self) -> None:
        while self.alive:
            time.sleep(0.1)

    def status(self, ledger: Ledger) -> dict[str, Any]:
        alive = self.alive
        noted = self.folder / "progress"
        run = ledger.database.call(runs.find, self.id)
        started = (self.folder / "job.json").stat().st_mtime
        last = max(started, noted.stat().st_mtime if noted.exists() else 0)
        state: str = run.status if run else "failed_to_start"
        if alive:
            state = "stalled" if time.time() - last > STALLED_SECONDS else "running"
        ended = time.time() if alive else (run and run.ended_at) or last
        return {
            "id": self.id,
            "command": json.loads((self.folder / "job.json").read_text()),
            "state": state,
            "phase": (noted.read_text() if noted.exists() else "") or "starting",
            "elapsed_seconds": round(max(ended - started, 0)),
            "seconds_since_progress": round(time.time() - last),
            "exit_code": None if alive else self.exit_code,
        }


def start_job(ledger: Ledger, arguments: Sequence[str], name: str, run_id: str | None = None) -> Job:
    """Returns once its run has begun, or it has ended without one. `run_id` is for a resume."""
    job = Job(ledger.run_folder(run_id or secrets.token_hex(4)))
    begun = time.time()
    folder = job.folder
    with locked(folder / "job.lock", busy=f"job {job.id} is running") as lock:
        (folder / "job.json").write_text(json.dumps(name))
        (folder / "job.code").unlink(missing_ok=True)
        with (folder / "job.out").open("w") as out, (folder / "job.err").open("w") as err:
            command = [sys.executable, "-P", "-m", "harness", *arguments]
            process = subprocess.Popen(
                ["/bin/sh", "-c", _RUN_AND_KEEP_CODE, folder / "job.code", *command],
                stdin=subprocess.DEVNULL if os.isatty(0) else None,
                stdout=out,
                stderr=err,
                env=os.environ | {JOB_VARIABLE: job.id},
                pass_fds=[lock],
                start_new_session=True,
            )
    while process.poll() is None:
        if (run := ledger.database.call(runs.find, job.id)) and (run.resumed_at or run.started_at) >= begun:
            break
        time.sleep(0.05)
    return job


def all_jobs(ledger: Ledger) -> list[Job]:
    """The latest first."""
    marks = sorted(ledger.folder.glob("runs/*/job.json"), key=lambda mark: -mark.stat().st_mtime)
    return [Job(mark.parent) for mark in marks]


def find_job(ledger: Ledger, job_id: str | None) -> Job:
    """With no id, the latest."""
    if not (job := next((job for job in all_jobs(ledger) if job_id in (None, job.id)), None)):
        raise ConfigError(f"no {'such ' * bool(job_id)}job in {ledger.folder}; --background starts one")
    return job
