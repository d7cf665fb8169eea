"""The part of the ledger that a report covers."""

import sqlite3
from dataclasses import dataclass

from harness.ledger.runs import RunRow


@dataclass(frozen=True)
class Scope:
    """Its fields are the parameters of its SQL."""

    run: str | None = None
    task: str | None = None
    since: float | None = None
    book: str = "real"

    @property
    def runs(self) -> str:
        """A condition on `run_id`."""
        if self.run:
            return "run_id = :run"
        return f"run_id IN (SELECT id FROM runs WHERE book = :book{' AND task = :task' * bool(self.task)})"

    def within(self, time: str) -> str:
        return self.runs if self.since is None else f"{self.runs} AND {time} >= :since"

    @property
    def totals(self) -> str:
        """A FROM clause. A period need not start on the hour, so it is summed from the entries."""
        table = "totals" if self.since is None else "attempt_totals"
        return f"{table} WHERE calls AND {self.within('reserved_at')}"

    @property
    def outcomes(self) -> str:
        table = "outcomes" if self.since is None else "(SELECT *, 1 AS count FROM candidates WHERE lane)"
        return f"{table} WHERE count AND {self.within('started_at')}"


def runs_in(db: sqlite3.Connection, scope: Scope) -> list[RunRow]:
    """Oldest first."""
    query = f"""SELECT * FROM runs WHERE {scope.within("coalesce(ended_at, :since)")} ORDER BY rowid"""
    rows = db.execute(query.replace("run_id", "id"), vars(scope))
    return [RunRow.from_row(row) for row in rows]
