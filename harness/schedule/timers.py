"""The system's own timers: what each is given, and putting that in place."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import platformdirs

from harness.errors import ConfigError
from harness.text import digest, one_line

_DRAIN_SECONDS = 1200
_BOOTOUT_SECONDS = 70


@dataclass(frozen=True)
class Timing:
    task: Path
    ledger: Path
    every_seconds: float

    @property
    def name(self) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", self.task.name).strip("-")[:30] or "task"
        return f"harness-{stem}-{digest(f'{self.ledger}:{self.task}')[:8]}"

    @property
    def command(self) -> list[str]:
        # -P, or a folder named harness where the timer starts would be imported in place of ours.
        words = [sys.executable, "-P", "-m", "harness", "schedule", "tick", str(self.task)]
        words += ["--ledger", str(self.ledger)]
        if unfit := next((word for word in words if not word.isprintable() or "\\" in word), None):
            raise ConfigError(f"{unfit}: a timer cannot take a path with a backslash or a control character")
        return words

    @property
    def log(self) -> Path:
        return self.ledger / f"{self.name}.log"

    @property
    def whole_seconds(self) -> int:
        if self.every_seconds < 60:
            raise ConfigError("--every: a timer needs 1m or more; harness schedule run takes less")
        return round(self.every_seconds)


class Timer(ABC):
    advice: str

    @abstractmethod
    def texts(self, timing: Timing) -> dict[str, str]:
        """What it is given, by where that goes."""

    @abstractmethod
    def install(self, timing: Timing) -> None: ...

    @abstractmethod
    def remove(self, timing: Timing) -> None: ...

    def next_firing(self, timing: Timing, last: float) -> float:
        return last + timing.every_seconds

    def _write(self, timing: Timing) -> None:
        for name, text in self.texts(timing).items():
            try:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text, encoding="utf-8")
            except OSError as error:
                raise ConfigError(f"{name}: {error.strerror}") from error

    def _delete(self, timing: Timing) -> None:
        for name in self.texts(timing):
            Path(name).unlink(missing_ok=True)


class Systemd(Timer):
    advice = "To keep it running while you are logged out: loginctl enable-linger"

    def texts(self, timing: Timing) -> dict[str, str]:
        def quoted(word: str) -> str:
            return '"' + word.replace('"', '\\"').replace("%", "%%") + '"'

        if set("'\"") & set(timing.command[0]):
            raise ConfigError(
                f"{timing.command[0]}: systemd runs no program with a quote in its path; use cron"
            )
        unit = f"[Unit]\nDescription={timing.name}\n\n"
        # The colon keeps a $ in a path from being expanded. Only harness gets SIGTERM, so that it can drain.
        service = (
            f"[Service]\nType=oneshot\nExecStart=:{' '.join(map(quoted, timing.command))}\n"
            f"StandardOutput=append:{str(timing.log).replace('%', '%%')}\nStandardError=inherit\n"
            f"KillMode=mixed\nTimeoutStopSec={_DRAIN_SECONDS}\nSuccessExitStatus=3 5 75 130\n"
        )
        timer = (
            f"[Timer]\nOnActiveSec=1\nOnUnitActiveSec={timing.whole_seconds}\nAccuracySec=1\n\n"
            "[Install]\nWantedBy=timers.target\n"
        )
        folder = platformdirs.user_config_path() / "systemd/user"
        return {
            f"{folder}/{timing.name}.service": unit + service,
            f"{folder}/{timing.name}.timer": unit + timer,
        }

    def install(self, timing: Timing) -> None:
        self._write(timing)
        for words in (
            ["daemon-reload"],
            ["enable", f"{timing.name}.timer"],
            ["restart", f"{timing.name}.timer"],
        ):
            _run("systemctl", "--user", *words)

    def remove(self, timing: Timing) -> None:
        _run("systemctl", "--user", "disable", "--now", f"{timing.name}.timer", check=False)
        self._delete(timing)
        _run("systemctl", "--user", "daemon-reload", check=False)


class Launchd(Timer):
    advice = "It runs while you are logged in and the Mac is awake."

    def texts(self, timing: Timing) -> dict[str, str]:
        agent = {
            "Label": timing.name,
            "ProgramArguments": timing.command,
            "StartInterval": timing.whole_seconds,
            "RunAtLoad": True,
            "ProcessType": "Interactive",  # or it is throttled, and timed scores differ from a run by hand
            "ExitTimeOut": _DRAIN_SECONDS,
            "StandardOutPath": str(timing.log),
            "StandardErrorPath": str(timing.log),
        }
        return {f"{Path.home()}/Library/LaunchAgents/{timing.name}.plist": plistlib.dumps(agent).decode()}

    def install(self, timing: Timing) -> None:
        self.remove(timing)
        # A running tick outlasts bootout, and bootstrap fails until it has gone.
        deadline = time.monotonic() + _BOOTOUT_SECONDS
        service = f"gui/{os.getuid()}/{timing.name}"
        while time.monotonic() < deadline and not _run("launchctl", "print", service, check=False).returncode:
            time.sleep(0.5)
        self._write(timing)
        _run("launchctl", "bootstrap", f"gui/{os.getuid()}", *self.texts(timing))

    def remove(self, timing: Timing) -> None:
        _run("launchctl", "bootout", f"gui/{os.getuid()}/{timing.name}", check=False)
        self._delete(timing)


class Cron(Timer):
    advice = "It runs only while a cron daemon does."

    def texts(self, timing: Timing) -> dict[str, str]:
        minutes = self._minutes(timing)
        when = f"*/{minutes} *" if minutes < 60 else "0 0" if minutes == 1440 else f"0 */{minutes // 60}"
        command = f"{shlex.join(timing.command)} >> {shlex.quote(str(timing.log))} 2>&1".replace("%", "\\%")
        return {"crontab": f"{when} * * * {command} # {timing.name}\n"}

    def install(self, timing: Timing) -> None:
        _run("crontab", "-", feed=self._other_lines(timing) + os.fsencode(self.texts(timing)["crontab"]))

    def remove(self, timing: Timing) -> None:
        _run("crontab", "-", feed=self._other_lines(timing))

    def next_firing(self, timing: Timing, last: float) -> float:
        now = datetime.now()
        step = timedelta(minutes=self._minutes(timing))
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        return (midnight + ((now - midnight) // step + 1) * step).timestamp()

    def _minutes(self, timing: Timing) -> int:
        minutes, rest = divmod(timing.whole_seconds, 60)
        if rest or not (60 % minutes == 0 or (minutes % 60 == 0 and 1440 % minutes == 0)):
            raise ConfigError("--every: cron needs minutes that divide an hour, or hours that divide a day")
        return minutes

    def _other_lines(self, timing: Timing) -> bytes:
        listed = _run("crontab", "-l", check=False)
        if listed.returncode and not re.search(rb"no crontab|No such file", listed.stderr):
            raise ConfigError(f"your crontab cannot be read, so it was left alone: {_complaint(listed)}")
        lines = listed.stdout.splitlines()
        return b"".join(line + b"\n" for line in lines if not line.endswith(f"# {timing.name}".encode()))


TIMERS: dict[str, Timer] = {"systemd": Systemd(), "launchd": Launchd(), "cron": Cron()}


def find_timer() -> str | None:
    if sys.platform == "darwin":
        return "launchd"
    if (
        shutil.which("systemctl")
        and not _run("systemctl", "--user", "show-environment", check=False).returncode
    ):
        return "systemd"
    return "cron" if shutil.which("crontab") else None


def _run(*command: str, feed: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    try:
        done = subprocess.run(command, input=feed, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    except OSError as error:
        raise ConfigError(f"{command[0]}: {error.strerror}; harness schedule run needs no timer") from error
    if check and done.returncode:
        raise ConfigError(f"{shlex.join(command)} failed: {_complaint(done)}")
    return done


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(done.stderr.decode(errors="replace"))
