"""The options of `schedule install` and `schedule run`, and turning them into a schedule's settings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.research_options import SearchFlags, TaskFlags
from harness.errors import ConfigError
from harness.times import UNITS, parse_duration

if TYPE_CHECKING:
    from harness.schedule.settings import ScheduleSettings

_MAX_INTERVAL_DAYS = 31


@dataclass(frozen=True, kw_only=True)
class ScheduleFlags:
    """The options that a schedule has, beyond those of a run."""

    task: Annotated[Path, Argument(help="A task's folder, or a repository.")]
    every: Annotated[str, Option(metavar="TIME", help="From one tick's start to the next: 30m, 2h, 1d.")]
    budget: Annotated[
        str, Option(metavar="USD", help="The most that all its ticks may spend together. Required.")
    ] = ""
    tick_budget: Annotated[str | None, Option(metavar="USD", help="The most that one tick may spend.")] = None
    give_up_after: Annotated[
        int, Option(min=1, metavar="N", help="Stop spending after N ticks with no gain.")
    ] = 6
    env_file: Annotated[
        Path | None, Option(metavar="FILE", help="Keys, as NAME=value. Default: ./.env, or the workspace's.")
    ] = None

    def to_settings(
        self, search: SearchFlags, task_flags: TaskFlags, *, sandboxed: bool
    ) -> "ScheduleSettings":
        """Parse the options, and add what a tick needs of the current folder and the PATH."""
        from harness.routing.table_lookup import find_routes
        from harness.schedule.settings import ScheduleSettings
        from harness.spend.money import parse_budget

        return ScheduleSettings(
            options=task_flags.checked(),
            every_seconds=_parse_interval(self.every),
            total=parse_budget(self.budget),
            tick_budget=None if self.tick_budget is None else parse_budget(self.tick_budget),
            give_up_after=self.give_up_after,
            routes=str(find_routes(search.routes, self.task)),
            bounds=search.limits(),
            wait_minutes=search.wait,
            rehearse=search.rehearse,
            sandboxed=sandboxed,
            cluster=search.cluster,
            env_file=self._find_env_file(),
            folder=Path.cwd(),
            search_path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        )

    def _find_env_file(self) -> Path | None:
        from harness.workspace.env_file import FILE_VARIABLE, find_env_file, own_env_file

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
