"""harness steer"""

import os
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
    """Put a note into the engineer's next briefs."""
    from harness.ledger import notes
    from harness.ledger.store import Ledger
    from harness.paths import existing_task, ledger_folder
    from harness.runtime.moved_tasks import follow_move

    if note is not None and not 0 < len(note := printable(note.strip().expandtabs())) <= notes.MAX_CHARACTERS:
        raise ConfigError(f"a note takes 1 to {notes.MAX_CHARACTERS:,} characters")
    with Ledger(ledger_folder(ledger, task)) as store:
        call = store.database.call
        folder = str(follow_move(store, existing_task(task))) if task else _task_at_hand(store)
        if note:
            _refuse_secrets(note, store, folder)
        if clear:
            call(notes.clear, folder)
        if note:
            call(notes.add, folder, note)
        kept = call(notes.latest, folder)
    print(
        printable(f"The engineer's next briefs for {folder} have {'these notes:' if kept else 'no notes.'}")
    )
    for text in kept:
        print(f"- {one_line(text, notes.MAX_CHARACTERS)}")


def _refuse_secrets(note: str, store: "Ledger", task: str) -> None:
    from harness.ledger import schedules
    from harness.schedule.settings import ScheduleSettings

    scheduled = store.database.call(schedules.current, task)
    for variables in (
        os.environ,
        *(dict(ScheduleSettings.of(schedule).variables()) for schedule in scheduled),
    ):
        if name := held_in(os.fsencode(note), secrets_among(variables)):
            raise ConfigError(f"the note holds the value of {name}, so it was not kept")


def _task_at_hand(store: "Ledger") -> str:
    from harness.ledger import runs, schedules

    call = store.database.call
    tasks = {run.task for run in call(runs.running) if run.kind == "research"}
    tasks |= {schedule.task for schedule in call(schedules.current)}
    if not tasks and (latest := call(runs.latest_research)):
        return latest.task
    if len(tasks) != 1:
        raise ConfigError(f"name a task with --task{': ' if tasks else ''}{', '.join(sorted(tasks))}")
    return tasks.pop()
