"""A schedule's stored settings, which let a tick run with nothing from the shell that set it up."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from harness.ledger.schedules import Schedule
from harness.research.config import RunOptions
from harness.research.limits import SearchLimits
from harness.research.task.file import TaskOptions
from harness.times import RESEARCH_WAIT_MINUTES, UNITS
from harness.workspace.env_file import read_env_file


class ScheduleSettings(BaseModel):
    """The settings of one schedule. Money is in nano-dollars.

    The ledger keeps them as JSON, so the names of the fields are a stored format.
    """

    every_seconds: float
    total: int
    """The most that all the ticks may spend together."""
    tick_budget: int | None
    give_up_after: int
    """The number of ticks with no gain that halts the schedule."""
    routes: str
    bounds: SearchLimits
    rehearse: bool
    sandboxed: bool
    env_file: Path | None
    folder: Path
    """The folder in which the schedule was set up, which decides the workspace."""
    search_path: str
    """The PATH that it was set up with."""
    cluster: str | None = None
    options: TaskOptions = TaskOptions()
    wait_minutes: float = RESEARCH_WAIT_MINUTES

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        """Read the settings that are stored with `schedule`."""
        return cls.model_validate_json(schedule.settings)

    @property
    def tick_wait_minutes(self) -> float:
        """How long a tick waits for a link. Never past the interval, since the next tick tries again."""
        return min(self.wait_minutes, self.every_seconds / UNITS["m"])

    @property
    def tick_share(self) -> int:
        """One tick's share of the budget. A tick may spend a third of it without a gain.

        With no tick budget, the ticks that make the schedule give up share the total, as one run would.
        """
        return self.total // self.give_up_after if self.tick_budget is None else self.tick_budget

    def run_options(self, task: Path) -> RunOptions:
        """The options for a new run that a tick starts."""
        return RunOptions(
            task=task,
            routes=self.routes,
            budget=self.total if self.tick_budget is None else self.tick_budget,
            limits=self.bounds,
            wait_minutes=self.tick_wait_minutes,
            rehearse=self.rehearse,
            sandboxed=self.sandboxed,
            cluster=self.cluster,
            options=self.options,
        )

    def variables(self) -> Iterator[tuple[str, str]]:
        """Yield the name and value of each environment variable that a tick is given."""
        yield "PATH", self.search_path
        if self.env_file:
            yield from read_env_file(self.env_file)

    def variables_over(self, shell: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Like `variables`, less those that `shell` sets. A timer's own PATH is always replaced."""
        return ((name, value) for name, value in self.variables() if name == "PATH" or not shell.get(name))

    def is_same_schedule_as(self, other: "ScheduleSettings") -> bool:
        """Whether the two differ in nothing but the folder and the PATH that they were set up with."""
        ignored = {"folder", "search_path"}
        return self.model_dump(exclude=ignored) == other.model_dump(exclude=ignored)
