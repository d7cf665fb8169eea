"""What a user can do to a run from outside it: steer it, answer its requests, and stop it.

The commands and the dashboard both call these.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from harness.errors import ConfigError
from harness.keys import held_in, secrets_among
from harness.ledger import approvals, notes, runs, schedules
from harness.ledger.approvals import Approval
from harness.ledger.store import Ledger
from harness.spend.money import dollars
from harness.text import printable
from harness.workspace.env_file import read_env_file, read_environment


def steer(ledger: Ledger, task: str, note: str | None, *, clear: bool = False) -> list[str]:
    """Add a note for a task, after taking back the earlier ones if asked. Returns the notes in force."""
    if note is not None:  # checked first, so that a refused note clears nothing
        note = printable(note.strip().expandtabs())
        if not 0 < len(note) <= notes.MAX_CHARACTERS:
            raise ConfigError(f"a note takes 1 to {notes.MAX_CHARACTERS:,} characters")
        _refuse_secrets(ledger, task, note)
    if clear:
        ledger.database.call(notes.clear, task)
    if note:
        ledger.database.call(notes.add, task, note)
    return ledger.database.call(notes.in_force, task)


def _refuse_secrets(ledger: Ledger, task: str, note: str) -> None:
    """Refuse a note that holds a secret from this shell, its env file, or a schedule of the task."""
    environments: list[Mapping[str, str]] = [read_environment(Path(task))]
    for schedule in ledger.database.call(schedules.current, task):
        if env_file := schedule.reported_settings.env_file:
            environments.append(dict(read_env_file(env_file)))
    for environment in environments:
        if variable := held_in(os.fsencode(note), secrets_among(environment)):
            raise ConfigError(f"the note holds the value of {variable}, so it was not kept")


def answer(ledger: Ledger, request_id: str, decision: Literal["approved", "denied"]) -> Approval:
    """Record the user's decision on a request for approval."""
    request = ledger.database.call(approvals.answer, request_id, decision)
    if not request:
        raise ConfigError(f"no request {request_id!r}; harness approve lists those that wait")
    if request.state != decision:
        raise ConfigError(f"request {request.id} is {request.state}, and can no longer be answered")
    return request


def describe_answer(ledger: Ledger, request: Approval) -> list[str]:
    """Say what was decided and, if the run has stopped, how to carry it on."""
    price = dollars(request.price_nanos)
    lines = [f"{request.state.capitalize()}: {request.name} on {request.candidate_id}, for {price}."]
    run = ledger.database.call(runs.find, request.candidate_id.partition("-")[0])
    if run and run.status != "running":
        hint = f"To carry on: harness resume {run.id}"
        if run.schedule_id:
            hint += ", or wait for a tick"
        lines.append(hint)
    return lines


def stop(ledger: Ledger, run_id: str | None, *, may_cancel: bool = True) -> list[str]:
    """Ask one run to stop, or with None every run. Returns what to tell the user.

    A second request cancels the calls in flight. Without `may_cancel`, it is refused.
    """
    targets = [run for run in ledger.database.call(runs.running) if run_id in (None, run.id)]
    if run_id is not None and not targets:
        raise ConfigError(f"no run {run_id!r} is running")
    lines = [] if targets else [f"Nothing is running in {ledger.folder}. For another ledger, pass --ledger."]
    for target in targets:
        status = ledger.status_files(target.id)
        was_asked_before = status.times_asked_to_stop() > 0
        if was_asked_before and not may_cancel:
            raise ConfigError(f"run {target.id} is already stopping")
        status.ask_to_stop()
        when = "at once" if was_asked_before else "once its calls in flight finish"
        lines.append(f"Run {target.id} ({target.task}) stops {when}.")

    # A schedule would start its task again, which the user may not expect.
    for schedule in ledger.database.call(schedules.current):
        is_affected = run_id is None or any(target.schedule_id == schedule.id for target in targets)
        if is_affected and not schedule.halted:
            lines.append(f"{schedule.task} still has its schedule: harness schedule remove ends that.")
    return lines
