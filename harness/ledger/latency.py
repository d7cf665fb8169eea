"""How long a link has taken of late, from the times that the books already hold."""

import sqlite3
import statistics
import time

_WINDOW_SECONDS = 3600
_SAMPLES = 5
_FEWEST_SAMPLES = 3


def recent_seconds(db: sqlite3.Connection, role: str, provider: str, model: str) -> float | None:
    """The median of its last attempts for that role, within the hour. None if there are too few."""
    rows = db.execute(
        """SELECT max(settled_at) - min(reserved_at), max(settled_at) AS ended FROM (
               SELECT run_id, step, attempt, reserved_at, settled_at
               FROM reservations JOIN settlements ON reservation_id = id
               WHERE book = 'real' AND role = :role AND provider = :provider AND model = :model
                     AND basis != 'released'
               ORDER BY id DESC LIMIT 200
           ) GROUP BY run_id, step, attempt HAVING ended > :since
           UNION ALL
           SELECT seconds, started_at + seconds FROM unmetered_calls
           WHERE provider = :provider AND started_at > :since AND role = :role AND model = :model AND finished
           ORDER BY 2 DESC LIMIT :samples""",
        {
            "role": role,
            "provider": provider,
            "model": model,
            "since": time.time() - _WINDOW_SECONDS,
            "samples": _SAMPLES,
        },
    ).fetchall()
    return statistics.median(row[0] for row in rows) if len(rows) >= _FEWEST_SAMPLES else None
