"""The options that several commands take, each as a type to annotate a parameter with."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness.times import check_wait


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
