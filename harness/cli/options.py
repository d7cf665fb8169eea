"""The options that several commands take, each as a type to annotate a parameter with."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.research.limits import MAX_WIDTH
from harness.times import check_wait

PAIR_BUDGET = "20"
"""The default cap of a pair command, in US dollars."""
ROUNDS = 3
"""The default number of tries that a planner or an implementer gets."""


def wait_option(default: str | None = None) -> Any:
    """Declare `--wait`. `default` is for the help, where the parameter's own default is None."""
    help_text = "How long a role may be without a working link."
    return typer.Option(
        "--wait",
        metavar="MINUTES",
        help=f"{help_text} Default: {default}." if default else help_text,
        callback=lambda minutes: None if minutes is None else check_wait(minutes),
    )


WaitOption = Annotated[float, wait_option()]
ResumedWaitOption = Annotated[float | None, wait_option("the run's own")]
LedgerOption = Annotated[
    Path | None,
    typer.Option(
        "--ledger",
        metavar="DIR",
        help="Where runs are kept. Default: $HARNESS_LEDGER, the workspace's ledger/, or your data folder.",
    ),
]
RoutesOption = Annotated[
    str | None, typer.Option("--routes", metavar="FILE|NAME", help="The route table. Default: default.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
PublicOption = Annotated[
    bool, typer.Option("--public", help="Only spend and tokens, which are safe to share.")
]
NoSandboxOption = Annotated[bool, typer.Option("--no-sandbox", help="Run model-written code unconfined.")]
BackgroundOption = Annotated[bool, typer.Option("--background", help="Run it as a job: see harness jobs.")]
IncludeOption = Annotated[
    list[str] | None,
    typer.Option("--include", metavar="GLOB", help="A file that looks secret, and is not. Repeatable."),
]
ReadOption = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="PATH", help="More for the task's steps to read. Repeatable."),
]

# These shape a research run, whether it is started by hand or by a schedule.
GenerationsOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Stop after N for each lane.")
]
WidthOption = Annotated[int, typer.Option(min=1, max=MAX_WIDTH, metavar="N", help="Lanes that work at once.")]
PatienceOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Stop after N generations with no gain. "
        "Default: 10, and in a paid run a third of the budget as well.",
    ),
]
MinutesOption = Annotated[float | None, typer.Option(metavar="N", help="Start no candidate after this long.")]
RehearseOption = Annotated[bool, typer.Option("--rehearse", help="Use stand-ins for the models, at no cost.")]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Evaluate on a Dask cluster: its scheduler's address.")
]

# These describe a repository as a task. `task_options` finds each by the name of its parameter.
_repository_option = partial(typer.Option, rich_help_panel="A repository as a task")
BenchOption = Annotated[
    str | None, _repository_option(metavar="CMD", help="The benchmark. The score is its seconds.")
]
MetricOption = Annotated[
    str | None, _repository_option(metavar="NAME", help="Instead, the last number that it prints as NAME.")
]
MaximizeOption = Annotated[
    bool | None, _repository_option("--maximize/--minimize", help="Which way is better. Default: lower.")
]
TestOption = Annotated[
    str | None, _repository_option(metavar="CMD", help="Tests that a candidate must pass, untimed.")
]
GoalOption = Annotated[
    str | None, _repository_option(metavar="TEXT", help="Default: a better score, and the same behaviour.")
]
EditOption = Annotated[
    list[str] | None,
    _repository_option(metavar="GLOB", help="What may change. Repeatable. Default: the tracked source."),
]
HideOption = Annotated[
    list[str] | None, _repository_option(metavar="GLOB", help="What no role may see. Repeatable.")
]
GpuOption = Annotated[bool, _repository_option("--gpu", help="Give the task's steps this machine's GPUs.")]
