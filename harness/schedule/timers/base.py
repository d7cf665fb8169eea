"""`Timer`, the interface of a system timer, and `TimerJob`, which describes what one is to run."""

import os
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError
from harness.text import clean_text, digest, one_line

STOP_TIMEOUT_SECONDS = 1200
"""How long a tick that is told to stop may take to finish its calls in flight."""
_MIN_INTERVAL_SECONDS = 60
_MAX_STEM_LENGTH = 30
_HASH_LENGTH = 8


@dataclass(frozen=True, kw_only=True)
class TimerJob:
    """The command that a timer runs for one schedule, and how often."""

    task: Path
    ledger_folder: Path
    every_seconds: float

    @property
    def name(self) -> str:
        """The name that the timer knows it by, which differs for each task and ledger."""
        stem = re.sub(r"[^A-Za-z0-9]+", "-", self.task.name).strip("-")[:_MAX_STEM_LENGTH] or "task"
        paths_hash = digest(f"{self.ledger_folder}:{self.task}")[:_HASH_LENGTH]
        return f"harness-{stem}-{paths_hash}"

    @property
    def command(self) -> list[str]:
        # Without -P, a folder named harness where the timer starts would be imported in place of ours.
        words = [sys.executable, "-P", "-m", "harness", "schedule", "tick", str(self.task)]
        words += ["--ledger", str(self.ledger_folder)]
        for word in words:
            if not word.isprintable() or "\\" in word:
                raise ConfigError(
                    f"{word}: a timer cannot take a path with a backslash or a control character"
                )
        return words

    @property
    def log_file(self) -> Path:
        return self.ledger_folder / f"{self.name}.log"

    @property
    def whole_seconds(self) -> int:
        """The interval as a timer takes it. Raises `ConfigError` if it is too short for one."""
        if self.every_seconds < _MIN_INTERVAL_SECONDS:
            raise ConfigError("--every: a timer needs 1m or more; harness schedule run takes less")
        return round(self.every_seconds)


class Timer(ABC):
    """One of the system's own schedulers."""

    advice: str
    """Tells the user when this timer runs, and when it does not."""

    @abstractmethod
    def config_files(self, job: TimerJob) -> dict[str, str]:
        """The text that configures the timer for `job`, by the place where it goes."""

    @abstractmethod
    def install(self, job: TimerJob) -> None:
        """Start firing `job`, in place of any earlier version of it."""

    @abstractmethod
    def remove(self, job: TimerJob) -> None:
        """Stop firing `job`. It need not be installed."""

    def next_firing(self, job: TimerJob, last_firing: float) -> float:
        return last_firing + job.every_seconds

    def _write_config_files(self, job: TimerJob) -> None:
        for name, text in self.config_files(job).items():
            path = Path(name)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            except OSError as error:
                raise ConfigError(f"{name}: {error.strerror}") from error

    def _delete_config_files(self, job: TimerJob) -> None:
        for name in self.config_files(job):
            Path(name).unlink(missing_ok=True)


def run_command(*command: str, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    """Run a timer's own program in the C locale. With `check`, a failure raises `ConfigError`."""
    try:
        process = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    except OSError as error:
        raise ConfigError(f"{command[0]}: {error.strerror}; harness schedule run needs no timer") from error
    if check and process.returncode:
        raise ConfigError(f"{shlex.join(command)} failed: {error_output(process)}")
    return process


def error_output(process: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(clean_text(process.stderr))
