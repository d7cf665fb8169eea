"""launchd as a timer: a launch agent in the user's login session."""

import os
import plistlib
import time
from pathlib import Path

from harness.schedule.timers.base import STOP_TIMEOUT_SECONDS, Timer, TimerJob, run_command

_UNLOAD_TIMEOUT_SECONDS = 70
_POLL_SECONDS = 0.5


class Launchd(Timer):
    """The timer of macOS."""

    advice = "It runs while you are logged in and the Mac is awake."

    def config_files(self, job: TimerJob) -> dict[str, str]:
        agent = {
            "Label": job.name,
            "ProgramArguments": job.command,
            "StartInterval": job.whole_seconds,
            "RunAtLoad": True,
            "ProcessType": "Interactive",  # or it is throttled, and timed scores differ from a run by hand
            "ExitTimeOut": STOP_TIMEOUT_SECONDS,
            "StandardOutPath": str(job.log_file),
            "StandardErrorPath": str(job.log_file),
        }
        return {_plist_path(job): plistlib.dumps(agent).decode()}

    def install(self, job: TimerJob) -> None:
        self.remove(job)
        _wait_until_unloaded(job)
        self._write_config_files(job)
        run_command("launchctl", "bootstrap", _domain(), _plist_path(job))

    def remove(self, job: TimerJob) -> None:
        run_command("launchctl", "bootout", _service(job), check=False)
        self._delete_config_files(job)


def _plist_path(job: TimerJob) -> str:
    return f"{Path.home()}/Library/LaunchAgents/{job.name}.plist"


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _service(job: TimerJob) -> str:
    return f"{_domain()}/{job.name}"


def _wait_until_unloaded(job: TimerJob) -> None:
    """Wait for a running tick to end. It outlasts `bootout`, and `bootstrap` fails until it has gone."""
    deadline = time.monotonic() + _UNLOAD_TIMEOUT_SECONDS
    while time.monotonic() < deadline and _is_loaded(job):
        time.sleep(_POLL_SECONDS)


def _is_loaded(job: TimerJob) -> bool:
    return run_command("launchctl", "print", _service(job), check=False).returncode == 0
