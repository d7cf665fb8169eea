"""harness report and harness show"""

import json
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from harness.cli.options import JsonOption, LedgerOption, PublicOption
from harness.errors import ConfigError


def report(
    run: Annotated[str | None, Argument(help="A run's id. Default: the latest run.")] = None,
    everything: Annotated[bool, Option("--all", help="Every run in the ledger.")] = False,
    task: Annotated[Path | None, Option(metavar="DIR", help="Every run of this task.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="A period: 12h, 7d, 2026-03-01 (UTC).")] = None,
    by: Annotated[Literal["role", "model", "provider", "run", "day"], Option(help="What a row is.")] = "role",
    form: Annotated[Literal["table", "json", "csv", "md", "html"], Option("--format")] = "table",
    public: PublicOption = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Show what was found and what it cost, dearest first."""
    from harness.ledger.reader import reading
    from harness.paths import task_folder
    from harness.reports import formats
    from harness.reports.report import Report, scope_of
    from harness.times import parse_moment

    if run and (everything or task or since):
        raise ConfigError("give a run, or --all, --task or --since, not both")
    if public and by == "run":
        raise ConfigError("the public view does not tell runs apart: choose another --by")
    start = parse_moment(since) if since is not None else None
    form = "json" if as_json else form
    formats.leave_missing_files(folder := _settled_ledger(ledger, task))
    if form != "table" and isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with reading(folder) as reader:
        scope = scope_of(reader, run, str(task_folder(task)) if task else None, start, everything)
        if public:
            formats.write_public(reader, scope, by, form, sys.stdout)
        else:
            formats.write_report(Report(reader, scope, by), form, sys.stdout)


def show(
    wanted: Annotated[
        str, Argument(metavar="ID", help="Of a call or a candidate, or of a run to list those.")
    ],
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Open a call or a candidate: prompt, raw reply, attempts and cost."""
    from harness.ledger.reader import reading
    from harness.reports.detail import open_by_id
    from harness.reports.terminal import print_page

    with reading(_settled_ledger(ledger)) as reader:
        page, document = open_by_id(reader, wanted)
    print(json.dumps(document, indent=2)) if as_json else print_page(page, sys.stdout)


def _settled_ledger(chosen: Path | None, task: Path | None = None) -> Path:
    """Opening it closes the books of runs that died."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move

    with Ledger.existing(ledger_folder(chosen, task)) as store:
        if task:
            follow_move(store, task)
        return store.folder
