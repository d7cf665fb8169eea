"""harness stop"""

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
        live = [found for found in store.database.call(runs.running) if run in (None, found.id)]
        if run and not live:
            raise ConfigError(f"no run {run!r} is running")
        for found in live:
            again = store.times_asked_to_stop(found.id)
            store.ask_to_stop(found.id)
            how = "at once" if again else "once its calls in flight finish"
            print(printable(f"Run {found.id} ({found.task}) stops {how}."))
        if not live:
            print("Nothing is running.")
        for schedule in store.database.call(schedules.current):
            if not schedule.halted and (run is None or live[0].schedule_id == schedule.id):
                print(
                    printable(f"{schedule.task} still has its schedule: harness schedule remove ends that.")
                )
