"""How long a link has recently taken to answer, worked out from the times of its calls."""

import sqlite3
import statistics
import time

_WINDOW_SECONDS = 3600
_SAMPLES = 5
_MIN_SAMPLES = 3
_REQUESTS_SCANNED = 200


def recent_seconds(db: sqlite3.Connection, role: str, provider: str, model: str) -> float | None:
    """Return the median time of a link's latest attempts for a role. None if the last hour has too few."""
    # An agent CLI's attempt is many requests, which are timed together. Each turn of ours is an attempt.
    rows = db.execute(
        """SELECT max(settled_at) - min(reserved_at), max(settled_at) AS ended FROM (
               SELECT run_id, step, turn, attempt, reserved_at, settled_at
               FROM reservations JOIN settlements ON reservation_id = id
               WHERE book = 'real' AND role = :role AND provider = :provider AND model = :model
                     AND basis != 'released'
               ORDER BY id DESC LIMIT :requests
           ) GROUP BY run_id, step, turn, attempt HAVING ended > :since
           UNION ALL
           SELECT seconds, started_at + seconds FROM unmetered_calls
           WHERE provider = :provider AND started_at > :since AND role = :role AND model = :model AND finished
           ORDER BY 2 DESC LIMIT :samples""",
        {
            "role": role,
            "provider": provider,
            "model": model,
            "since": time.time() - _WINDOW_SECONDS,
            "requests": _REQUESTS_SCANNED,
            "samples": _SAMPLES,
        },
    ).fetchall()
    durations: list[float] = [seconds for seconds, _ended_at in rows]
    return statistics.median(durations) if len(durations) >= _MIN_SAMPLES else None
