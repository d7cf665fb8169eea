"""systemd as a timer: a service and a timer unit in the user's own manager."""

import platformdirs

from harness.errors import ConfigError
from harness.schedule.timers.base import STOP_TIMEOUT_SECONDS, Timer, TimerJob, run_command

# The exit codes of a tick that stopped early for an ordinary reason, which is no failure of the unit.
_ORDINARY_EXIT_CODES = "3 5 75 130"


class Systemd(Timer):
    """The timer of most Linux machines."""

    advice = "To keep it running while you are logged out: loginctl enable-linger"

    def config_files(self, job: TimerJob) -> dict[str, str]:
        program = job.command[0]
        if "'" in program or '"' in program:
            raise ConfigError(f"{program}: systemd runs no program with a quote in its path; use cron")
        folder = platformdirs.user_config_path() / "systemd/user"
        return {
            f"{folder}/{job.name}.service": _unit_file(job, _service_section(job)),
            f"{folder}/{job.name}.timer": _unit_file(job, _timer_sections(job)),
        }

    def install(self, job: TimerJob) -> None:
        self._write_config_files(job)
        _systemctl("daemon-reload")
        _systemctl("enable", f"{job.name}.timer")
        _systemctl("restart", f"{job.name}.timer")

    def remove(self, job: TimerJob) -> None:
        _systemctl("disable", "--now", f"{job.name}.timer", check=False)
        self._delete_config_files(job)
        _systemctl("daemon-reload", check=False)


def _systemctl(*arguments: str, check: bool = True) -> None:
    run_command("systemctl", "--user", *arguments, check=check)


def _unit_file(job: TimerJob, sections: list[str]) -> str:
    lines = ["[Unit]", f"Description={job.name}", "", *sections]
    return "\n".join(lines) + "\n"


def _service_section(job: TimerJob) -> list[str]:
    command = " ".join(_quote(word) for word in job.command)
    return [
        "[Service]",
        "Type=oneshot",
        f"ExecStart=:{command}",  # the colon keeps a $ in a path from being expanded
        f"StandardOutput=append:{_escape_specifiers(str(job.log_file))}",
        "StandardError=inherit",
        "KillMode=mixed",  # only harness gets SIGTERM, so that its calls in flight can finish
        f"TimeoutStopSec={STOP_TIMEOUT_SECONDS}",
        f"SuccessExitStatus={_ORDINARY_EXIT_CODES}",
    ]


def _timer_sections(job: TimerJob) -> list[str]:
    return [
        "[Timer]",
        "OnActiveSec=1",
        f"OnUnitActiveSec={job.whole_seconds}",
        "AccuracySec=1",
        "",
        "[Install]",
        "WantedBy=timers.target",
    ]


def _quote(word: str) -> str:
    escaped = _escape_specifiers(word).replace('"', '\\"')
    return f'"{escaped}"'


def _escape_specifiers(text: str) -> str:
    return text.replace("%", "%%")
