"""The groups of options that describe research, which `run`, `schedule`, `doctor` and `init` share."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harness.cli.options import IncludeOption, RoutesOption, WaitOption
from harness.research.limits import MAX_WIDTH, WIDTH, SearchLimits
from harness.times import RESEARCH_WAIT_MINUTES

if TYPE_CHECKING:
    from harness.research.task.file import TaskOptions

WidthOption = Annotated[int, Option(min=1, max=MAX_WIDTH, metavar="N", help="Lanes that work at once.")]

_repository_option = partial(Option, rich_help_panel="A repository as a task")


@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    """The options that shape a research run, whether it is started by hand or by a schedule."""

    routes: RoutesOption = None
    generations: Annotated[int | None, Option(min=1, metavar="N", help="Stop after N for each lane.")] = None
    width: WidthOption = WIDTH
    patience: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Stop after N generations with no gain. "
            "Default: 10, and in a paid run a third of the budget as well.",
        ),
    ] = None
    minutes: Annotated[float | None, Option(metavar="N", help="Start no candidate after this long.")] = None
    wait: WaitOption = RESEARCH_WAIT_MINUTES
    rehearse: Annotated[bool, Option("--rehearse", help="Use stand-ins for the models, at no cost.")] = False
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Evaluate on a Dask cluster: its scheduler's address.")
    ] = None

    def limits(self) -> SearchLimits:
        return SearchLimits(
            width=self.width, patience=self.patience, generations=self.generations, minutes=self.minutes
        )


@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    """The options that describe a task, in place of a task.toml or over one."""

    read: Annotated[
        list[str] | None,
        Option("--read", metavar="PATH", help="More for the task's steps to read. Repeatable."),
    ] = None
    include: IncludeOption = None
    bench: Annotated[
        str | None, _repository_option(metavar="CMD", help="The benchmark. The score is its seconds.")
    ] = None
    metric: Annotated[
        str | None,
        _repository_option(metavar="NAME", help="Instead, the last number that it prints as NAME."),
    ] = None
    maximize: Annotated[
        bool | None, _repository_option("--maximize/--minimize", help="Which way is better. Default: lower.")
    ] = None
    test: Annotated[
        str | None, _repository_option(metavar="CMD", help="Tests that a candidate must pass, untimed.")
    ] = None
    goal: Annotated[
        str | None,
        _repository_option(metavar="TEXT", help="Default: a better score, and the same behaviour."),
    ] = None
    edit: Annotated[
        list[str] | None,
        _repository_option(metavar="GLOB", help="What may change. Repeatable. Default: the tracked source."),
    ] = None
    hide: Annotated[
        list[str] | None, _repository_option(metavar="GLOB", help="What no role may see. Repeatable.")
    ] = None
    gpu: Annotated[bool, _repository_option("--gpu", help="Give the task's steps this machine's GPUs.")] = (
        False
    )

    def checked(self) -> "TaskOptions":
        from harness.research.task.flags import task_options

        return task_options(vars(self))
