"""The entry point: commands in, exit codes out. Each command imports what it needs only when it runs."""

import gc
import json
import os
import sys
from io import TextIOWrapper
from itertools import pairwise
from typing import Annotated, NoReturn

import typer

from harness.cli import (
    apply,
    approve,
    budget,
    config,
    dashboard,
    delegate,
    doctor,
    export,
    init,
    jobs,
    meter,
    pair,
    prune,
    reconcile,
    report,
    run,
    schedule,
    steer,
    stop,
)
from harness.errors import ConfigError, HarnessError
from harness.text import say

_OPEN_FILES = 8192

app = typer.Typer(
    help="Unattended multi-agent research under a hard spending cap.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(init.init, run.run, run.resume, export.export, doctor.doctor),
    *(report.report, report.show, dashboard.dashboard, reconcile.reconcile, prune.prune),
    *(stop.stop, steer.steer, approve.approve, approve.deny, delegate.delegate),
    *(pair.plan, pair.implement, pair.quick, pair.review, pair.tournament, apply.apply, config.config),
):
    app.command()(command)
app.command(context_settings={"allow_interspersed_args": False})(meter.meter)
app.add_typer(jobs.app, name="jobs")
app.add_typer(budget.app, name="budget")
app.add_typer(schedule.app, name="schedule")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"harness {version('falsify-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> NoReturn:
    if os.name != "posix":
        _fail("it needs Linux or macOS; on Windows, install it inside WSL 2", ConfigError.exit_code)
    _allow_many_connections()
    gc.set_threshold(20_000)  # at Python's 700, a tenth of the start goes to searching modules for cycles
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="harness", standalone_mode=False)
    except HarnessError as error:
        _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except Exception as error:
        _print_json_error(f"a fault in harness itself: {error!r}")
        raise
    sys.exit(code)


def _allow_many_connections() -> None:
    """Each request in flight is an open file, and many systems begin with a limit of 256 or 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _fail(message: str, code: int) -> NoReturn:
    say(message)
    _print_json_error(message)
    sys.exit(code)


def _print_json_error(message: str) -> None:
    """The arguments are read by hand, since the failure may be that they could not be parsed."""
    command, *arguments = sys.argv[1:] or [""]
    if command == "meter" or not (
        {"--json", "--format=json"} & {*arguments} or ("--format", "json") in pairwise(arguments)
    ):
        return
    from harness.delegate.result import Result
    from harness.reports.documents import error_result

    route = next((word for word in arguments[:1] if not word.startswith("-")), None)
    shapes = dict.fromkeys(["run", "resume"], error_result(message))
    shapes["delegate"] = vars(Result(task=route, error=message))
    print(json.dumps(shapes.get(command, {"error": message})))
