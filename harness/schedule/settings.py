"""What a schedule remembers, so that a tick needs nothing from the shell that set it."""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Self

from dotenv.parser import parse_stream
from pydantic import BaseModel

from harness.config import read_text
from harness.errors import ConfigError
from harness.ledger.schedules import Schedule
from harness.research.config import RunOptions
from harness.research.limits import SearchLimits
from harness.research.task.file import TaskOptions
from harness.times import UNITS, parse_duration

_LONGEST_DAYS = 31


class ScheduleSettings(BaseModel):
    every_seconds: float
    total: int
    tick_budget: int | None
    give_up_after: int
    routes: str
    bounds: SearchLimits  # the name is part of the stored JSON
    rehearse: bool
    sandboxed: bool
    env_file: Path | None
    folder: Path
    """Where it was set, which decides the workspace."""
    search_path: str
    cluster: str | None = None
    options: TaskOptions = TaskOptions()

    def wishes(self, task: Path) -> RunOptions:
        budget = self.total if self.tick_budget is None else self.tick_budget
        return RunOptions(
            task, self.routes, budget, self.bounds, self.rehearse, self.sandboxed, self.cluster, self.options
        )

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        return cls.model_validate_json(schedule.settings)

    def variables(self) -> Iterator[tuple[str, str]]:
        yield "PATH", self.search_path
        yield from read_env_file(self.env_file) if self.env_file else ()


def parse_interval(typed: str) -> float:
    if not (seconds := parse_duration(typed)) or seconds > _LONGEST_DAYS * UNITS["d"]:
        raise ConfigError(f"--every: give a time of up to {_LONGEST_DAYS} days, such as 30m, 2h or 1d")
    return seconds


def describe_interval(seconds: float) -> str:
    unit = next((unit for unit, size in UNITS.items() if seconds % size == 0), "s")
    return f"{seconds / UNITS[unit]:.10g}{unit}"


def read_env_file(path: Path) -> Iterator[tuple[str, str]]:
    """Nothing in a value is expanded. A bad line is raised last, so that a notice of it can still be sent."""
    bad = []
    for line in parse_stream(StringIO(read_text(path))):
        if line.error or (line.key and (line.value is None or "\0" in line.original.string)):
            bad.append(line.original.line + line.original.string.rstrip().count("\n"))
        elif line.key and line.value is not None:
            yield line.key, line.value
    if bad:  # the line is left out, since it may be a key
        raise ConfigError(f"{path}, line {bad[0]}: expected NAME=value")
