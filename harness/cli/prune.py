"""The `harness prune` command."""

import re
import time
from typing import Annotated

from typer import Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import counted

_ROWS_PER_TRANSACTION = 1000


def prune(
    before: Annotated[str, Option(metavar="TIME", help="30d for 30 days ago, or a date such as 2026-03-01.")],
    ledger: LedgerOption = None,
) -> None:
    """Delete old prompts, replies and turns. Money, results and envelopes stay."""
    from harness.ledger.prune import (
        delete_steps,
        delete_transcripts,
        delete_unread_replies,
        needless_turn_steps,
    )
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.reports.phrases import describe_moment
    from harness.times import parse_moment

    cutoff = parse_moment(before)
    if re.search(r"\d ?m$", before.strip()):
        raise ConfigError(f"--before {before} could be minutes or months: write min, or days such as 180d")
    if cutoff > time.time():
        raise ConfigError(f"--before {before} is in the future")

    pruned = 0
    with Ledger.existing(ledger_folder(ledger)) as store:
        while count := store.database.call(delete_transcripts, cutoff, _ROWS_PER_TRANSACTION):
            pruned += count
        steps = store.database.read(needless_turn_steps, cutoff)
        for start in range(0, len(steps), _ROWS_PER_TRANSACTION):
            store.database.call(delete_steps, steps[start : start + _ROWS_PER_TRANSACTION])
        store.database.call(delete_unread_replies, cutoff)
        has_shrunk = store.shrink()

    pruned_requests = f"{counted(pruned, 'request')} from before {describe_moment(cutoff)}"
    message = f"Deleted the prompts and raw replies of {pruned_requests}."
    if not has_shrunk:
        message += " The file did not shrink; run this again when nothing is running."
    print(message)
