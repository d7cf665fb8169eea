"""`harness steer`: give a note to a task's roles, or show or clear the notes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.keys import held_in, secrets_among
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
    from harness.runtime.moved_tasks import known_task

    if note is not None:
        note = printable(note.strip().expandtabs())
        if not 0 < len(note) <= notes.MAX_CHARACTERS:
            raise ConfigError(f"a note takes 1 to {notes.MAX_CHARACTERS:,} characters")

    with Ledger(ledger_folder(ledger, task)) as store:
        task_folder = str(known_task(store, task)) if task else _default_task(store)
        if note:
            _refuse_secrets(note, store, task_folder)  # first, so that a refused note clears nothing
        if clear:
            store.database.call(notes.clear, task_folder)
        if note:
            store.database.call(notes.add, task_folder, note)
        current_notes = store.database.call(notes.in_force, task_folder)

    ending = "these notes:" if current_notes else "no notes."
    print(printable(f"The next briefs for {task_folder} have {ending}"))
    for text in current_notes:
        print(f"- {one_line(text, notes.MAX_CHARACTERS)}")


def _refuse_secrets(note: str, store: "Ledger", task_folder: str) -> None:
    """Refuse a note that holds a secret from this shell, its env file, or a schedule of the task."""
    from harness.ledger import schedules
    from harness.schedule.settings import ScheduleSettings
    from harness.workspace.env_file import read_environment

    environments: list[Mapping[str, str]] = [read_environment(Path(task_folder))]
    for schedule in store.database.call(schedules.current, task_folder):
        environments.append(dict(ScheduleSettings.of(schedule).variables()))
    for environment in environments:
        if variable := held_in(os.fsencode(note), secrets_among(environment)):
            raise ConfigError(f"the note holds the value of {variable}, so it was not kept")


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
