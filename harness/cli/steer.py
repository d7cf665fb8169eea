"""`harness steer`: give a note to a task's roles, or show or clear the notes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import one_line, printable

if TYPE_CHECKING:
    from harness.ledger.store import Ledger


def steer(
    note: Annotated[str | None, Argument(help="With none, the notes in force are shown.")] = None,
    task: Annotated[Path | None, Option(metavar="DIR", help="Default: the one running or scheduled.")] = None,
    clear: Annotated[bool, Option("--clear", help="Take back the earlier notes.")] = False,
    ledger: LedgerOption = None,
) -> None:
    """Give the engineers, the advisers and the judges a note."""
    from harness.ledger import notes
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder
    from harness.runtime import control
    from harness.runtime.moved_tasks import known_task

    with Ledger(ledger_folder(ledger, task)) as store:
        task_folder = str(known_task(store, task)) if task else _default_task(store)
        current_notes = control.steer(store, task_folder, note, clear=clear)

    ending = "these notes:" if current_notes else "no notes."
    print(printable(f"The next briefs for {task_folder} have {ending}"))
    for text in current_notes:
        print(f"- {one_line(text, notes.MAX_CHARACTERS)}")


def _default_task(store: "Ledger") -> str:
    """Return the one task that is running or scheduled. If none is, return the task that was run last."""
    from harness.ledger import runs, schedules

    tasks = {run.task for run in store.database.call(runs.running) if run.kind == "research"}
    tasks.update(schedule.task for schedule in store.database.call(schedules.current))
    if len(tasks) == 1:
        return tasks.pop()
    if tasks:
        raise ConfigError(f"name a task with --task: {', '.join(sorted(tasks))}")
    latest = store.database.call(runs.latest_research)
    if not latest:
        raise ConfigError("name a task with --task")
    return latest.task
