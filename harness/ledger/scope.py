"""A report's scope: the part of the ledger that it covers, and the SQL that selects that part."""

import sqlite3
from dataclasses import dataclass

from harness.ledger.accounts import RunMode
from harness.ledger.runs import RunRow
from harness.ledger.views import TOTAL_KEYS, TOTAL_SUMS


@dataclass(frozen=True, kw_only=True)
class Scope:
    """One run, or else all real or all rehearsed runs, narrowed to a task or a period if those are set.

    A query that uses one of the SQL fragments below must be run with `parameters`.
    """

    run_id: str | None = None
    task: str | None = None
    since: float | None = None
    mode: RunMode = "real"

    @property
    def parameters(self) -> dict[str, object]:
        return {"run": self.run_id, "task": self.task, "since": self.since, "mode": self.mode}

    @property
    def run_condition(self) -> str:
        """A SQL condition that a row's `run_id` is one of the scope's runs. It ignores the period."""
        if self.run_id:
            return "run_id = :run"
        if self.task:
            return "run_id IN (SELECT id FROM runs WHERE book = :mode AND task = :task)"
        return "run_id IN (SELECT id FROM runs WHERE book = :mode)"

    def condition(self, time_column: str) -> str:
        """Return a SQL condition that a row is in the scope, by its `run_id` and its time."""
        if self.since is None:
            return self.run_condition
        return f"{self.run_condition} AND {time_column} >= :since"

    @property
    def totals_source(self) -> str:
        """A table of sums of attempts, with its WHERE clause.

        The running totals are by the hour, so a period's first hour is added up from single attempts.
        """
        if self.since is None:
            return f"totals WHERE calls AND {self.run_condition}"
        columns = ", ".join((*TOTAL_KEYS, *TOTAL_SUMS))
        next_hour = "(CAST(:since / 3600 AS INTEGER) + 1)"
        # The plus leaves the index of times to be used.
        return f"""(SELECT {columns} FROM totals WHERE {self.run_condition} AND hour >= {next_hour}
                    UNION ALL SELECT {columns} FROM attempt_totals
                    WHERE +{self.condition("reserved_at")} AND reserved_at < {next_hour} * 3600)
                   WHERE calls"""

    @property
    def outcomes_source(self) -> str:
        """A table of counts of candidates, with its WHERE clause. A period uses single candidates."""
        table = "outcomes" if self.since is None else "(SELECT *, 1 AS count FROM candidates WHERE lane)"
        return f"{table} WHERE count AND {self.condition('started_at')}"


def runs_in(db: sqlite3.Connection, scope: Scope) -> list[RunRow]:
    """List the runs in a scope, oldest first. A period holds the runs that had not ended by its start."""
    condition = scope.condition("coalesce(ended_at, :since)").replace("run_id", "id")
    rows = db.execute(f"SELECT * FROM runs WHERE {condition} ORDER BY rowid", scope.parameters)
    return [RunRow.from_row(row) for row in rows]
