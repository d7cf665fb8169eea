"""cron as a timer: one line in the user's crontab, marked with the job's name."""

import os
import re
import shlex
from datetime import datetime, timedelta

from harness.errors import ConfigError
from harness.schedule.timers.base import Timer, TimerJob, error_output, run_command

_SECONDS_PER_MINUTE = 60
_MINUTES_PER_HOUR = 60
_MINUTES_PER_DAY = 1440
_NO_CRONTAB_YET = re.compile(rb"no crontab|No such file")


class Cron(Timer):
    """The timer for a machine that has neither systemd nor launchd."""

    advice = "It runs only while a cron daemon does."

    def config_files(self, job: TimerJob) -> dict[str, str]:
        return {"crontab": _crontab_line(job)}

    def install(self, job: TimerJob) -> None:
        run_command("crontab", "-", stdin=_crontab_without(job) + os.fsencode(_crontab_line(job)))

    def remove(self, job: TimerJob) -> None:
        run_command("crontab", "-", stdin=_crontab_without(job))

    def next_firing(self, job: TimerJob, last_firing: float) -> float:
        """The next multiple of the interval since midnight, since cron goes by the clock."""
        now = datetime.now()
        interval = timedelta(minutes=_interval_minutes(job))
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        intervals_passed = (now - midnight) // interval
        return (midnight + (intervals_passed + 1) * interval).timestamp()


def _crontab_line(job: TimerJob) -> str:
    minute_and_hour = _minute_and_hour_fields(_interval_minutes(job))
    command = f"{shlex.join(job.command)} >> {shlex.quote(str(job.log_file))} 2>&1"
    command = command.replace("%", "\\%")  # cron would read it as a line break
    return f"{minute_and_hour} * * * {command} # {job.name}\n"


def _minute_and_hour_fields(minutes: int) -> str:
    if minutes < _MINUTES_PER_HOUR:
        return f"*/{minutes} *"
    if minutes == _MINUTES_PER_DAY:
        return "0 0"
    return f"0 */{minutes // _MINUTES_PER_HOUR}"


def _interval_minutes(job: TimerJob) -> int:
    """The interval in minutes. Raises `ConfigError` if cron cannot repeat at it evenly."""
    minutes, extra_seconds = divmod(job.whole_seconds, _SECONDS_PER_MINUTE)
    divides_hour = _MINUTES_PER_HOUR % minutes == 0
    hours_divide_day = minutes % _MINUTES_PER_HOUR == 0 and _MINUTES_PER_DAY % minutes == 0
    if extra_seconds or not (divides_hour or hours_divide_day):
        raise ConfigError("--every: cron needs minutes that divide an hour, or hours that divide a day")
    return minutes


def _crontab_without(job: TimerJob) -> bytes:
    """The user's crontab, less the line for `job`."""
    listing = run_command("crontab", "-l", check=False)
    if listing.returncode and not _NO_CRONTAB_YET.search(listing.stderr):
        raise ConfigError(f"your crontab cannot be read, so it was left alone: {error_output(listing)}")
    marker = f"# {job.name}".encode()
    return b"".join(line + b"\n" for line in listing.stdout.splitlines() if not line.endswith(marker))
