"""The system timers that can fire a schedule's ticks: systemd, launchd and cron."""

import shutil
import sys

from harness.schedule.timers.base import Timer, run_command
from harness.schedule.timers.cron import Cron
from harness.schedule.timers.launchd import Launchd
from harness.schedule.timers.systemd import Systemd

TIMERS: dict[str, Timer] = {"systemd": Systemd(), "launchd": Launchd(), "cron": Cron()}


def find_timer() -> str | None:
    """The name of the timer to use on this machine, or None if it has none."""
    if sys.platform == "darwin":
        return "launchd"
    if _has_systemd_user_manager():
        return "systemd"
    return "cron" if shutil.which("crontab") else None


def _has_systemd_user_manager() -> bool:
    if not shutil.which("systemctl"):
        return False
    return run_command("systemctl", "--user", "show-environment", check=False).returncode == 0
