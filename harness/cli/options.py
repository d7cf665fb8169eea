"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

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
