"""Turning the options of `schedule install` and `schedule run` into a schedule's settings."""

import os
from pathlib import Path

from pydantic import BaseModel

from harness.errors import ConfigError
from harness.research.limits import SearchLimits
from harness.research.task.file import TaskOptions
from harness.routing.table_lookup import find_routes
from harness.schedule.settings import ScheduleSettings
from harness.spend.money import parse_budget
from harness.times import UNITS, parse_duration
from harness.workspace.env_file import FILE_VARIABLE, find_env_file, own_env_file

_MAX_INTERVAL_DAYS = 31


class ScheduleOptions(BaseModel):
    """The options that the two commands share, as typed. Each field has the name of its parameter."""

    task: Path
    every: str
    budget: str
    tick_budget: str | None
    give_up_after: int
    env_file: Path | None
    routes: str | None
    generations: int | None
    width: int
    patience: int | None
    minutes: float | None
    wait: float
    rehearse: bool
    cluster: str | None
    no_sandbox: bool
    ledger: Path | None

    def to_settings(self, task_options: TaskOptions) -> ScheduleSettings:
        """Parse the options, and add what a tick needs of the current folder and the PATH."""
        return ScheduleSettings(
            every_seconds=_parse_interval(self.every),
            total=parse_budget(self.budget),
            tick_budget=None if self.tick_budget is None else parse_budget(self.tick_budget),
            give_up_after=self.give_up_after,
            routes=str(find_routes(self.routes, self.task)),
            bounds=SearchLimits(
                width=self.width, patience=self.patience, generations=self.generations, minutes=self.minutes
            ),
            wait_minutes=self.wait,
            rehearse=self.rehearse,
            sandboxed=not self.no_sandbox,
            cluster=self.cluster,
            options=task_options,
            env_file=self._find_env_file(),
            folder=Path.cwd(),
            search_path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        )

    def _find_env_file(self) -> Path | None:
        if self.env_file:
            return Path(os.path.abspath(os.path.expanduser(self.env_file)))
        if os.environ.get(FILE_VARIABLE):
            return find_env_file()
        return own_env_file(Path.cwd()) or find_env_file(self.task)


def _parse_interval(text: str) -> float:
    seconds = parse_duration(text)
    if not seconds or seconds > _MAX_INTERVAL_DAYS * UNITS["d"]:
        raise ConfigError(f"--every: give a time of up to {_MAX_INTERVAL_DAYS} days, such as 30m, 2h or 1d")
    return seconds
