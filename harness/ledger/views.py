"""The SQL views, and the running totals that triggers keep up to date.

The `totals` table sums attempts by the hour, and `outcomes` counts candidates, so a report stays fast on a
large ledger. This SQL is part of released migrations, and is never edited.
"""

TOTAL_KEYS = ("run_id", "hour", "book", "role", "provider", "model", "loss")
TOTAL_SUMS = (
    *("calls", "billed", "computed", "assumed", "held"),
    *("input_tokens", "output_tokens", "cache_read_tokens", "timed", "milliseconds"),
)
OUTCOME_KEYS = ("run_id", "role", "author", "advisers", "status", "reached")


def _add_attempt(name: str, when: str, attempt: str, sign: int) -> str:
    """Return a trigger that adds an attempt to `totals`, or subtracts it if `sign` is -1."""
    return f"""CREATE TRIGGER {name} {when} BEGIN
        INSERT INTO totals SELECT {", ".join(TOTAL_KEYS)}, {", ".join(f"{sign} * {c}" for c in TOTAL_SUMS)}
        FROM attempt_totals WHERE id = {attempt}
        ON CONFLICT ({", ".join(TOTAL_KEYS)})
        DO UPDATE SET {", ".join(f"{c} = {c} + excluded.{c}" for c in TOTAL_SUMS)};
    END"""


def _keep_totals(table: str) -> list[str]:
    """Return the triggers that keep `totals` right when a new row in `table` changes an attempt.

    The attempt is subtracted before the insert, and added again after it.
    """
    first_time = f"WHEN NOT EXISTS (SELECT 1 FROM {table} WHERE reservation_id = new.reservation_id)"
    return [
        _add_attempt(f"{table}_out", f"BEFORE INSERT ON {table} {first_time}", "new.reservation_id", -1),
        _add_attempt(f"{table}_in", f"AFTER INSERT ON {table}", "new.reservation_id", 1),
    ]


def _add_candidate(row: str, sign: int) -> str:
    """Return a statement that adds a candidate to `outcomes`, or subtracts it if `sign` is -1."""
    keys = ", ".join(f"coalesce({row}.{column}, '')" for column in OUTCOME_KEYS)
    return f"""INSERT INTO outcomes VALUES ({keys}, {sign})
        ON CONFLICT ({", ".join(OUTCOME_KEYS)}) DO UPDATE SET count = count + {sign};"""


FIRST = [
    """CREATE VIEW attempts AS
       SELECT id, run_id, book, step, role, provider, model, attempt, reserved_at, settled_at, reserved_nanos,
              iif(c.cost_nanos IS NULL, coalesce(basis, 'held'), 'billed') AS basis,
              coalesce(c.cost_nanos, s.cost_nanos) AS cost_nanos,
              coalesce(c.input_tokens, s.input_tokens) AS input_tokens,
              coalesce(c.output_tokens, s.output_tokens) AS output_tokens,
              cache_read_tokens, cache_write_tokens, answered_by, generation_id, http_status, schedule_id,
              coalesce(cause, iif(http_status >= 400, 'error', NULL)) AS loss, detail AS fault
       FROM reservations LEFT JOIN settlements AS s ON s.reservation_id = id
       LEFT JOIN corrections AS c ON c.reservation_id = id LEFT JOIN losses AS l ON l.reservation_id = id""",
    """CREATE VIEW attempt_totals AS
       SELECT id, reserved_at, run_id, CAST(reserved_at / 3600 AS INTEGER) AS hour, book, role, provider,
              model, coalesce(loss, '') AS loss, 1 AS calls,
              iif(basis = 'billed', cost_nanos, 0) AS billed,
              iif(basis = 'computed', cost_nanos, 0) AS computed,
              iif(basis = 'assumed', cost_nanos, 0) AS assumed,
              iif(basis = 'held', reserved_nanos, 0) AS held,
              coalesce(input_tokens, 0) AS input_tokens, coalesce(output_tokens, 0) AS output_tokens,
              coalesce(cache_read_tokens, 0) AS cache_read_tokens,
              basis IN ('billed', 'computed') AND loss IS NOT 'interrupted' AS timed,
              iif(basis IN ('billed', 'computed') AND loss IS NOT 'interrupted',
                  CAST(1000 * (settled_at - reserved_at) AS INTEGER), 0) AS milliseconds
       FROM attempts""",
    f"""CREATE TABLE totals (
        run_id TEXT, hour INTEGER, book TEXT, role TEXT, provider TEXT, model TEXT, loss TEXT,
        {", ".join(f"{c} INTEGER" for c in TOTAL_SUMS)},
        PRIMARY KEY ({", ".join(TOTAL_KEYS)})
    ) WITHOUT ROWID""",
    _add_attempt("reservations_in", "AFTER INSERT ON reservations", "new.id", 1),
    *(trigger for table in ("settlements", "corrections", "losses") for trigger in _keep_totals(table)),
    f"""CREATE TABLE outcomes (
        run_id TEXT, role TEXT, author TEXT, advisers TEXT, status TEXT, reached INTEGER, count INTEGER,
        PRIMARY KEY ({", ".join(OUTCOME_KEYS)})
    ) WITHOUT ROWID""",
    f"""CREATE TRIGGER candidates_in AFTER INSERT ON candidates WHEN new.lane BEGIN
        {_add_candidate("new", 1)} END""",
    f"""CREATE TRIGGER candidates_moved AFTER UPDATE ON candidates WHEN new.lane BEGIN
        {_add_candidate("old", -1)} {_add_candidate("new", 1)} END""",
    """CREATE VIEW daily_spend AS
       SELECT date(hour * 3600, 'unixepoch') AS day, run_id, role, provider, model, sum(calls) AS calls,
              sum(billed + computed + assumed) AS cost_nanos, sum(assumed) AS assumed_nanos,
              sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
       FROM totals WHERE book = 'real' GROUP BY 1, 2, 3, 4, 5""",
    """CREATE VIEW results AS
       SELECT candidates.id, run_id, book, task, parent_id, role, author, candidates.status, score, idea,
              detail, candidates.started_at, candidates.ended_at
       FROM candidates JOIN runs ON runs.id = run_id""",
]

FOURTH = [
    "DROP VIEW attempts",
    """CREATE VIEW attempts AS
       SELECT id, run_id, book, step, role, provider, model, attempt, reserved_at, settled_at, reserved_nanos,
              iif(c.cost_nanos IS NULL, coalesce(basis, 'held'), 'billed') AS basis,
              coalesce(c.cost_nanos, s.cost_nanos) AS cost_nanos,
              coalesce(c.input_tokens, s.input_tokens) AS input_tokens,
              coalesce(c.output_tokens, s.output_tokens) AS output_tokens,
              cache_read_tokens, cache_write_tokens, answered_by, generation_id, http_status, schedule_id,
              coalesce(cause, iif(http_status >= 400, 'error', NULL)) AS loss, detail AS fault, turn
       FROM reservations LEFT JOIN settlements AS s ON s.reservation_id = id
       LEFT JOIN corrections AS c ON c.reservation_id = id LEFT JOIN losses AS l ON l.reservation_id = id""",
]
