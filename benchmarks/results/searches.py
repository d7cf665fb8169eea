"""One search for each task, by the `harness` command, under the ledger's own caps."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
from harness.errors import FailClosedError

TASK_USD = Decimal(1)
_WIDTH = 2  # more lanes would only wait for each other's reservations
_ENDED = ("completed", "budget_exhausted")


@dataclass(frozen=True, kw_only=True)
class Searches:
    """The benchmark's runs. Their ledger is the only record of what is done and what it cost."""

    ledger: Path
    budget_usd: Decimal
    routes: Path
    limits: Sequence[str]
    """More options for `harness run`."""
    is_rehearsal: bool

    def set_cap(self) -> None:
        """Hold all the runs together under the budget, with those of earlier commands."""
        self._harness("budget", "set", f"{self.budget_usd:.9f}")

    def runs(self) -> list[harness.Run]:
        return harness.read_runs(ledger=self.ledger)

    def spent_usd(self) -> Decimal:
        return sum((run.spent_usd for run in self.runs()), Decimal(0))

    def finished_run(self, task: Path) -> harness.Run | None:
        run = self._paid_or_finished_run(task)
        return run if run and run.status in _ENDED else None

    def search(self, task: Path) -> None:
        """Run or resume a task's search, unless it has ended or the budget lacks the rest of its dollar."""
        run = self._paid_or_finished_run(task)
        if run and run.status in _ENDED:
            return
        needed = TASK_USD - (run.spent_usd if run else 0)
        if not self.is_rehearsal and self.spent_usd() + needed > self.budget_usd:
            return
        if run:
            self._harness("resume", run.run_id, "--routes", self.routes)
        else:
            options = ["--budget", TASK_USD, "--routes", self.routes, "--width", _WIDTH, *self.limits]
            self._harness("run", task, *options, *(["--rehearse"] if self.is_rehearsal else []))

    def best_file(self, run: harness.Run, name: str) -> bytes:
        with TemporaryDirectory() as folder:
            self._harness("export", run.best_candidate, "--to", folder)
            return Path(folder, name).read_bytes()

    def links_used(self) -> list[str]:
        calls = [call for run in self.runs() for call in harness.read_calls(run.run_id, ledger=self.ledger)]
        return sorted({call.link for call in calls})

    def _paid_or_finished_run(self, task: Path) -> harness.Run | None:
        """The task's run. One that stopped before it had asked a model is as good as none."""
        for run in reversed(self.runs()):
            if run.task != str(task):
                continue
            if run.status in _ENDED or harness.read_calls(run.run_id, ledger=self.ledger):
                return run
        return None

    def _harness(self, *arguments: object) -> None:
        """Run a command. A rehearsal's log is shown only if it fails, since its scores are no results."""
        command = [sys.executable, "-m", "harness", *map(str, arguments), "--ledger", str(self.ledger)]
        shows_log = arguments[0] in ("run", "resume") and not self.is_rehearsal
        # Ctrl-C reaches the command too, which lets its calls finish. So wait for it.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            done = subprocess.run(
                command, stdout=subprocess.DEVNULL, stderr=None if shows_log else subprocess.PIPE, text=True
            )
        finally:
            signal.signal(signal.SIGINT, handler)
        if done.returncode in (harness.InterruptError.exit_code, -signal.SIGINT):
            raise KeyboardInterrupt
        if done.returncode not in (0, harness.BudgetExhaustedError.exit_code):
            raise FailClosedError(f"{done.stderr or ''}harness {arguments[0]} exited with {done.returncode}")
