"""`harness stop`: ask one run, or every run, to stop."""

from typing import Annotated

from typer import Argument

from harness.cli.options import LedgerOption
from harness.errors import ConfigError
from harness.text import printable


def stop(
    run: Annotated[str | None, Argument(help="A run's id. Default: everything that is running.")] = None,
    ledger: LedgerOption = None,
) -> None:
    """Let the calls in flight finish, and stop. A second time, stop at once."""
    from harness.ledger import runs, schedules
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    with Ledger.existing(ledger_folder(ledger)) as store:
        running = store.database.call(runs.running)
        targets = [run_row for run_row in running if run is None or run_row.id == run]
        if run and not targets:
            raise ConfigError(f"no run {run!r} is running")
        if not targets:
            print("Nothing is running.")
        for target in targets:
            was_asked_before = store.times_asked_to_stop(target.id) > 0
            store.ask_to_stop(target.id)
            when = "at once" if was_asked_before else "once its calls in flight finish"
            print(printable(f"Run {target.id} ({target.task}) stops {when}."))

        # A schedule would start its task again, which the user may not expect.
        for schedule in store.database.call(schedules.current):
            is_affected = run is None or any(target.schedule_id == schedule.id for target in targets)
            if is_affected and not schedule.halted:
                reminder = f"{schedule.task} still has its schedule: harness schedule remove ends that."
                print(printable(reminder))
