"""Background jobs: commands started with `--background`, which go on after their terminal has closed.

A job has the id of its run, and keeps its output and its exit code in the run's folder.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger import runs
from harness.ledger.locks import is_locked, locked
from harness.ledger.status_files import StatusFiles
from harness.ledger.store import Ledger
from harness.runtime.context import JOB_VARIABLE

# The files in a run's folder. The command file marks the run as a job, and was written when the job began.
_COMMAND_FILE = "job.json"
_LOCK_FILE = "job.lock"
_EXIT_CODE_FILE = "job.code"
_STDOUT_FILE = "job.out"
_STDERR_FILE = "job.err"

_STALLED_SECONDS = 600
_START_POLL_SECONDS = 0.05
_END_POLL_SECONDS = 0.1
# A shell script that runs its arguments, and writes their exit code to the file named by $0.
_RUN_AND_SAVE_EXIT_CODE = '"$@"; echo $? > "$0"'


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """One job in `harness jobs status`. The fields are the keys of its JSON."""

    id: str
    command: str
    state: str
    """The status of its run, or else "running", "stalled" or "failed_to_start"."""
    phase: str
    tool: str | None
    """The latest turn and tool in that phase, while the job runs."""
    elapsed_seconds: int
    seconds_since_progress: int
    exit_code: int | None


@dataclass(frozen=True)
class Job:
    """A background job, read from its run's folder."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def alive(self) -> bool:
        return is_locked(self.folder / _LOCK_FILE)

    @property
    def exit_code(self) -> int | None:
        """The job's exit code. None while it runs, or if it was killed before the code could be saved."""
        try:
            return int((self.folder / _EXIT_CODE_FILE).read_text())
        except (OSError, ValueError):
            return None

    @property
    def status_files(self) -> StatusFiles:
        return StatusFiles(self.folder)

    @property
    def stderr_file(self) -> Path:
        return self.folder / _STDERR_FILE

    def read_stdout(self) -> str:
        return self._read_output(_STDOUT_FILE)

    def read_stderr(self) -> str:
        return self._read_output(_STDERR_FILE)

    def forget_if_ended(self) -> None:
        """Stop listing the run as a job, as when it is resumed in the foreground."""
        if not self.alive:
            (self.folder / _COMMAND_FILE).unlink(missing_ok=True)

    def wait(self) -> None:
        while self.alive:
            time.sleep(_END_POLL_SECONDS)

    def status(self, ledger: Ledger) -> JobStatus:
        is_alive = self.alive
        run = ledger.database.call(runs.find, self.id)
        command_file = self.folder / _COMMAND_FILE
        started_at = command_file.stat().st_mtime
        files = self.status_files
        progress_at = max(started_at, files.last_progress() or 0)

        now = time.time()
        state: str
        if is_alive:
            state = "stalled" if now - progress_at > _STALLED_SECONDS else "running"
            ended_at = now
        elif run:
            state = run.status
            ended_at = run.ended_at or progress_at
        else:
            state = "failed_to_start"
            ended_at = progress_at
        return JobStatus(
            id=self.id,
            command=json.loads(command_file.read_text()),
            state=state,
            phase=files.phase() or "starting",
            tool=files.tool() if is_alive else None,
            elapsed_seconds=round(max(ended_at - started_at, 0)),
            seconds_since_progress=round(now - progress_at),
            exit_code=None if is_alive else self.exit_code,
        )

    def _read_output(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8", errors="replace")


def start_job(
    ledger: Ledger,
    arguments: Sequence[str],
    *,
    name: str,
    run_id: str | None = None,
    until_phase: str | None = None,
    show_log: Callable[[str], object] = lambda _: None,
) -> Job:
    """Run `harness` with `arguments` as a job. Returns once its run has begun, or the job has ended.

    `name` is the command that its status shows. `run_id` is given for a resume. With `until_phase`, the run
    must also have reached that phase. Until then, `show_log` gets the job's stderr, and Ctrl-C stops the job.
    """
    job = Job(ledger.run_folder(run_id or secrets.token_hex(4)))
    launched_at = time.time()
    with locked(job.folder / _LOCK_FILE, busy=f"job {job.id} is running") as lock:
        (job.folder / _COMMAND_FILE).write_text(json.dumps(name))
        (job.folder / _EXIT_CODE_FILE).unlink(missing_ok=True)
        job.status_files.forget_progress()
        process = _spawn(job, arguments, lock)

    def has_begun() -> bool:
        if until_phase:
            return job.status_files.phase() == until_phase
        run = ledger.database.call(runs.find, job.id)
        return run is not None and (run.resumed_at or run.started_at) >= launched_at

    with job.stderr_file.open(encoding="utf-8", errors="replace") as log:
        while True:
            try:
                is_done = process.poll() is not None or has_begun()
                show_log(log.read())
                if is_done:
                    return job
                time.sleep(_START_POLL_SECONDS)
            except KeyboardInterrupt:  # the job is in a session of its own, which Ctrl-C does not reach
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
                raise


def _spawn(job: Job, arguments: Sequence[str], lock: int) -> subprocess.Popen[bytes]:
    """Start the job's process, which inherits `lock` and so holds it for as long as it lives."""
    command = [sys.executable, "-P", "-m", "harness", *arguments]
    with (job.folder / _STDOUT_FILE).open("w") as stdout, job.stderr_file.open("w") as stderr:
        return subprocess.Popen(
            ["/bin/sh", "-c", _RUN_AND_SAVE_EXIT_CODE, job.folder / _EXIT_CODE_FILE, *command],
            stdin=subprocess.DEVNULL if os.isatty(0) else None,
            stdout=stdout,
            stderr=stderr,
            env=os.environ | {JOB_VARIABLE: job.id},
            pass_fds=[lock],
            start_new_session=True,
        )


def all_jobs(ledger: Ledger) -> list[Job]:
    """Every job in the ledger, the latest first."""
    command_files = ledger.folder.glob(f"runs/*/{_COMMAND_FILE}")
    latest_first = sorted(command_files, key=lambda file: file.stat().st_mtime, reverse=True)
    return [Job(file.parent) for file in latest_first]


def find_job(ledger: Ledger, job_id: str | None) -> Job:
    """The job with that id, or with no id the latest."""
    for job in all_jobs(ledger):
        if job_id is None or job.id == job_id:
            return job
    missing = "no such job" if job_id else "no job"
    raise ConfigError(f"{missing} in {ledger.folder}; --background starts one")
