"""harness prune"""

import re
import time
from typing import Annotated

from typer import Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import counted

_BATCH = 1000


def prune(
    before: Annotated[str, Option(metavar="TIME", help="30d for 30 days ago, or a date such as 2026-03-01.")],
    ledger: LedgerOption = None,
) -> None:
    """Delete old prompts and raw replies. Money, results and envelopes stay."""
    from harness.ledger import calls
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reports.phrases import describe_moment
    from harness.times import parse_moment

    moment = parse_moment(before)
    pruned = 0
    if re.search(r"\d ?m$", before.strip()):
        raise ConfigError(f"--before {before} could be minutes or months: write min, or days such as 180d")
    if moment > time.time():
        raise ConfigError(f"--before {before} is in the future")
    with Ledger.existing(ledger_folder(ledger)) as store:
        while count := store.database.call(calls.prune, moment, _BATCH):
            pruned += count
        later = "" if store.shrink() else " The file did not shrink; run this again when nothing is running."
    calls_before = f"{counted(pruned, 'call')} from before {describe_moment(moment)}"
    print(f"Deleted the prompts and raw replies of {calls_before}.{later}")
