"""The entry point of the `harness` command. It registers the commands, and turns errors into exit codes."""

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

_WANTED_OPEN_FILES = 8192
_USAGE_EXIT_CODE = 2
# At Python's default of 700, a tenth of the start-up time goes to searching modules for cycles.
_GARBAGE_COLLECTION_THRESHOLD = 20_000

# In the order that --help lists them.
_COMMANDS = (
    init.init,
    run.run,
    run.resume,
    export.export,
    doctor.doctor,
    report.report,
    report.show,
    dashboard.dashboard,
    reconcile.reconcile,
    prune.prune,
    stop.stop,
    steer.steer,
    approve.approve,
    approve.deny,
    delegate.delegate,
    pair.plan,
    pair.implement,
    pair.quick,
    pair.review,
    pair.tournament,
    apply.apply,
    config.config,
)

app = typer.Typer(
    help="Unattended multi-agent research under a hard spending cap.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in _COMMANDS:
    app.command()(command)
# The words after the program that is metered are that program's own.
app.command(context_settings={"allow_interspersed_args": False})(meter.meter)
app.add_typer(jobs.app, name="jobs")
app.add_typer(budget.app, name="budget")
app.add_typer(schedule.app, name="schedule")


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"harness {version('falsify-harness')}")
        raise typer.Exit


@app.callback()
def _global_options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> NoReturn:
    """Run the command that `sys.argv` names, and exit with its code."""
    if os.name != "posix":
        _fail("it needs Linux or macOS; on Windows, install it inside WSL 2", ConfigError.exit_code)
    _allow_many_connections()
    gc.set_threshold(_GARBAGE_COLLECTION_THRESHOLD)
    _skip_optional_imports()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="harness", standalone_mode=False)
    except HarnessError as error:
        _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        _fail(_describe_usage_error(error.format_message()), _USAGE_EXIT_CODE)
    except Exception as error:
        _print_json_error(f"a fault in harness itself: {error!r}")
        raise
    sys.exit(code)


def _describe_usage_error(message: str) -> str:
    sentence = message if message.endswith((".", "?")) else f"{message}."
    if "unexpected extra argument" in message:
        sentence += ' A value with spaces needs quotes, as in "two words".'
    return f"{sentence} See --help."


def _skip_optional_imports() -> None:
    """Keep httpx and structlog from importing rich for extras that we never use. It is a tenth of start-up.

    A module that is None in `sys.modules` cannot be imported, and both libraries then do without it.
    """
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import structlog  # noqa: F401
        finally:
            del sys.modules["rich"]


def _allow_many_connections() -> None:
    """Raise the limit on open files. Each request in flight is one, and many systems allow 256 or 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(_WANTED_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _fail(message: str, code: int) -> NoReturn:
    say(message)
    _print_json_error(message)
    sys.exit(code)


def _print_json_error(message: str) -> None:
    """If JSON was asked for, print the error as an object with the keys that the command usually prints.

    The arguments are read by hand, since the failure may be that they could not be parsed.
    """
    command, *arguments = sys.argv[1:] or [""]
    if command == "meter" or not _asks_for_json(arguments):  # under meter, --json is the other program's
        return
    from harness.delegate.result import Result
    from harness.reports.documents.run import error_result

    if command in ("run", "resume"):
        print(json.dumps(error_result(message)))
    elif command == "delegate":
        route = None if arguments[0].startswith("-") else arguments[0]
        print(json.dumps(Result(task=route, error=message).model_dump()))
    else:
        print(json.dumps({"error": message}))


def _asks_for_json(arguments: list[str]) -> bool:
    return (
        "--json" in arguments or "--format=json" in arguments or ("--format", "json") in pairwise(arguments)
    )
