"""The `harness report` and `harness show` commands."""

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
    output_format: Annotated[Literal["table", "json", "csv", "md", "html"], Option("--format")] = "table",
    public: PublicOption = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Show what was found and what it cost, dearest first."""
    from harness.ledger.reader import reading
    from harness.paths import task_folder
    from harness.reports.formats import leave_missing_files, write_public, write_report
    from harness.reports.views.public import read_public_view
    from harness.reports.views.report import Report
    from harness.reports.views.scope import resolve_scope
    from harness.times import parse_moment

    if run and (everything or task or since):
        raise ConfigError("give a run, or --all, --task or --since, not both")
    if public and by == "run":
        raise ConfigError("the public view does not tell runs apart: choose another --by")
    period_start = parse_moment(since) if since is not None else None
    if as_json:
        output_format = "json"

    folder = _up_to_date_ledger(ledger, task)
    leave_missing_files(folder)
    if output_format != "table" and isinstance(sys.stdout, TextIOWrapper):
        # These formats go to files, which are UTF-8 whatever the terminal's encoding is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with reading(folder) as reader:
        task_path = str(task_folder(task)) if task else None
        scope = resolve_scope(reader, run_id=run, task=task_path, since=period_start, everything=everything)
        if public:
            write_public(read_public_view(reader.db, scope), by, output_format, sys.stdout)
        else:
            write_report(Report(reader, scope, by), output_format, sys.stdout)


def show(
    wanted: Annotated[
        str, Argument(metavar="ID", help="Of a call or a candidate, or of a run to list those.")
    ],
    full: Annotated[bool, Option("--full", help="Give a call's brief, replies and results whole.")] = False,
    raw: Annotated[bool, Option("--raw", help="Give one request as it was sent, and its raw reply.")] = False,
    as_json: JsonOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Open a call as a transcript, with each turn's cost; or a candidate; or a run."""
    from harness.ledger.reader import reading
    from harness.reports.documents.detail import detail_document
    from harness.reports.layout.detail import detail_page
    from harness.reports.render.terminal import print_page
    from harness.reports.views.detail import CallView, find_detail

    with reading(_up_to_date_ledger(ledger)) as reader:
        view = find_detail(reader, wanted)
    if raw and not isinstance(view, CallView):
        raise ConfigError(f"--raw is for the id of a request; harness show {wanted} lists its calls")
    if as_json:
        print(json.dumps(detail_document(view), indent=2))
    else:
        print_page(detail_page(view, "full" if full else "short", raw=raw), sys.stdout)


def _up_to_date_ledger(ledger_option: Path | None, task: Path | None = None) -> Path:
    """Return the ledger's folder, once it has recorded any runs that died and any move of `task`."""
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime.moved_tasks import follow_move

    with Ledger.existing(ledger_folder(ledger_option, task)) as store:
        if task:
            follow_move(store, task)
        return store.folder
