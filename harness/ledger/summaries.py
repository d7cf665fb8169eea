"""The SQL of the summaries that triggers keep, so that the dashboard never has to read a whole run.

Each is filled from the rows that a ledger already has. This SQL is part of a migration, and is never edited
once that is released.
"""


def _add_request(row: str, started_at: str) -> str:
    """Return a statement that notes a new request, metered or not, in its call."""
    return f"""INSERT INTO call_totals (run_id, step, role, links, started_at)
        VALUES ({row}.run_id, {row}.step, {row}.role, {row}.provider || ':' || {row}.model, {started_at})
        ON CONFLICT (run_id, step) DO UPDATE SET links = links || ',' || excluded.links
        WHERE NOT instr(',' || links || ',', ',' || excluded.links || ',');"""


_ITS_CALL = "(run_id, step) = (SELECT run_id, step FROM reservations WHERE id = new.reservation_id)"
_ITS_RUN = "run_id = (SELECT run_id FROM reservations WHERE id = new.reservation_id)"
_CORRECTED_BY = """new.cost_nanos
    - (SELECT cost_nanos FROM settlements WHERE reservation_id = new.reservation_id)"""

# One row for each call, which is all the requests of one step.
_CALL_TOTALS = [
    """CREATE TABLE call_totals (
        id INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL,
        step TEXT NOT NULL,
        role TEXT NOT NULL,
        links TEXT NOT NULL,
        started_at REAL NOT NULL,
        seconds REAL NOT NULL DEFAULT 0,
        cost_nanos INTEGER NOT NULL DEFAULT 0,
        fault TEXT,
        UNIQUE (run_id, step)
    )""",
    """INSERT INTO call_totals
       SELECT NULL, run_id, step, role, group_concat(DISTINCT provider || ':' || model), min(at),
              total(seconds), coalesce(sum(cost_nanos), 0), max(fault)
       FROM (SELECT run_id, step, role, provider, model, reserved_at AS at, cost_nanos, fault,
                    settled_at - reserved_at AS seconds FROM attempts
             UNION ALL SELECT run_id, step, role, provider, model, started_at, NULL, NULL, seconds * finished
             FROM unmetered_calls)
       GROUP BY run_id, step ORDER BY min(at)""",
    "CREATE INDEX call_totals_by_run ON call_totals (run_id)",
    "CREATE INDEX call_totals_by_role ON call_totals (run_id, role)",
    "CREATE INDEX call_totals_by_cost ON call_totals (run_id, cost_nanos)",
    "CREATE INDEX call_totals_by_seconds ON call_totals (run_id, seconds)",
    "CREATE INDEX call_totals_with_faults ON call_totals (run_id) WHERE fault IS NOT NULL",
    f"""CREATE TRIGGER call_reserved AFTER INSERT ON reservations BEGIN
        {_add_request("new", "new.reserved_at")} END""",
    f"""CREATE TRIGGER call_settled AFTER INSERT ON settlements BEGIN
        UPDATE call_totals SET cost_nanos = cost_nanos + new.cost_nanos, seconds = seconds + new.settled_at
            - (SELECT reserved_at FROM reservations WHERE id = new.reservation_id) WHERE {_ITS_CALL}; END""",
    f"""CREATE TRIGGER call_corrected AFTER INSERT ON corrections BEGIN
        UPDATE call_totals SET cost_nanos = cost_nanos + {_CORRECTED_BY} WHERE {_ITS_CALL}; END""",
    f"""CREATE TRIGGER call_lost AFTER INSERT ON losses BEGIN
        UPDATE call_totals SET fault = new.detail WHERE {_ITS_CALL}; END""",
    f"""CREATE TRIGGER unmetered_call_begun AFTER INSERT ON unmetered_calls BEGIN
        {_add_request("new", "new.started_at")} END""",
    """CREATE TRIGGER unmetered_call_ended AFTER UPDATE OF finished ON unmetered_calls BEGIN
        UPDATE call_totals SET seconds = seconds + new.seconds WHERE run_id = new.run_id AND step = new.step;
    END""",
]

# "0" is the character after "/", so a range up to it holds the steps below a candidate's own.
_ADD_CANDIDATE_COSTS = """INSERT INTO candidate_costs
    SELECT id, run_id, prefix || '/', (
        SELECT coalesce(sum(cost_nanos), 0) FROM call_totals
        WHERE run_id = made.run_id AND step > prefix || '/' AND step < prefix || '0')
    FROM (SELECT id, run_id, 'lane/' || lane || '/generation/' || generation AS prefix FROM candidates
          WHERE lane AND generation AND {condition} ORDER BY rowid) AS made"""

_ITS_CANDIDATE = """run_id = new.run_id AND instr(new.step, prefix) = 1
    AND prefix = (SELECT max(prefix) FROM candidate_costs WHERE run_id = new.run_id AND prefix < new.step)"""

_CANDIDATE_COSTS = [
    """CREATE TABLE candidate_costs (
        id TEXT PRIMARY KEY,
        run_id TEXT NOT NULL,
        prefix TEXT NOT NULL,
        cost_nanos INTEGER NOT NULL
    )""",
    _ADD_CANDIDATE_COSTS.format(condition="TRUE"),
    "CREATE INDEX candidate_costs_by_prefix ON candidate_costs (run_id, prefix)",
    "CREATE INDEX candidate_costs_by_cost ON candidate_costs (run_id, cost_nanos)",
    f"""CREATE TRIGGER candidate_begun AFTER INSERT ON candidates BEGIN
        {_ADD_CANDIDATE_COSTS.format(condition="id = new.id")}; END""",
    f"""CREATE TRIGGER candidate_charged AFTER UPDATE OF cost_nanos ON call_totals
       WHEN new.step GLOB 'lane/*' BEGIN
        UPDATE candidate_costs SET cost_nanos = cost_nanos + new.cost_nanos - old.cost_nanos
        WHERE {_ITS_CANDIDATE};
    END""",
    "CREATE INDEX candidates_by_status ON candidates (run_id, status)",
    "CREATE INDEX candidates_by_start ON candidates (run_id, started_at)",
    "CREATE INDEX candidates_by_role ON candidates (run_id, role)",
    "CREATE INDEX candidates_by_score ON candidates (run_id, score)",
    "CREATE INDEX candidates_by_seconds ON candidates (run_id, ended_at - started_at)",
]


def _add_judging(candidate: str, source: str, amount: str, condition: str) -> str:
    """Return a statement that adds the calls of other roles for a candidate to its proposer's total.

    Only a candidate that has seemed better, which is milestone 3, goes to the judges.
    """
    return f"""INSERT INTO judging_totals SELECT {candidate}.run_id, {candidate}.role, {amount} FROM {source}
        WHERE {condition} AND {candidate}.reached >= 3 AND {candidate}.role != call.role
        ON CONFLICT (run_id, proposer) DO UPDATE SET cost_nanos = cost_nanos + excluded.cost_nanos;"""


def _is_call_of(candidate: str) -> str:
    prefix = f"'lane/' || {candidate}.lane || '/generation/' || {candidate}.generation"
    return f"call.run_id = {candidate}.run_id AND step > {prefix} || '/' AND step < {prefix} || '0'"


_CALLS = "call_totals AS call"
_JUDGING_TOTALS = [
    """CREATE TABLE judging_totals (
        run_id TEXT, proposer TEXT, cost_nanos INTEGER NOT NULL, PRIMARY KEY (run_id, proposer)
    ) WITHOUT ROWID""",
    _add_judging("made", f"candidates AS made CROSS JOIN {_CALLS}", "cost_nanos", _is_call_of("made")),
    f"""CREATE TRIGGER judged_in AFTER INSERT ON candidates WHEN new.reached >= 3 BEGIN
        {_add_judging("new", _CALLS, "cost_nanos", _is_call_of("new"))} END""",
    f"""CREATE TRIGGER judged_moved AFTER UPDATE ON candidates WHEN max(old.reached, new.reached) >= 3 BEGIN
        {_add_judging("old", _CALLS, "-cost_nanos", _is_call_of("old"))}
        {_add_judging("new", _CALLS, "cost_nanos", _is_call_of("new"))} END""",
    f"""CREATE TRIGGER judged_charged AFTER UPDATE OF cost_nanos ON call_totals
       WHEN new.step GLOB 'lane/*' BEGIN
        INSERT INTO judging_totals SELECT run_id, role, new.cost_nanos - old.cost_nanos
        FROM candidate_costs CROSS JOIN candidates USING (id, run_id)
        WHERE {_ITS_CANDIDATE} AND reached >= 3 AND role != new.role
        ON CONFLICT (run_id, proposer) DO UPDATE SET cost_nanos = cost_nanos + excluded.cost_nanos;
    END""",
]

# A run's running total after each charge. Times only rise, even if the clock is set back. A request whose
# process died is settled much later, so an assumed cost goes by the time of its reservation.
_SPEND_MARKS = [
    """CREATE TABLE spend_marks (
        run_id TEXT,
        at REAL,
        reservation_id INTEGER,
        spent_nanos INTEGER NOT NULL,
        PRIMARY KEY (run_id, at, reservation_id)
    ) WITHOUT ROWID""",
    """INSERT INTO spend_marks
       SELECT run_id, at, id, sum(cost_nanos) OVER (PARTITION BY run_id ORDER BY at, id)
       FROM (SELECT run_id, id, cost_nanos, iif(basis = 'assumed', reserved_at, settled_at) AS at
             FROM attempts WHERE cost_nanos OR basis = 'assumed')""",
    """CREATE TRIGGER spend_settled AFTER INSERT ON settlements
       WHEN new.cost_nanos OR new.basis = 'assumed' BEGIN
        INSERT INTO spend_marks
        SELECT request.run_id,
               max(iif(new.basis = 'assumed', reserved_at, new.settled_at), coalesce(last.at, 0) + 1e-6),
               id, coalesce(last.spent_nanos, 0) + new.cost_nanos
        FROM reservations AS request LEFT JOIN spend_marks AS last ON last.run_id = request.run_id
            AND last.at = (SELECT max(at) FROM spend_marks WHERE run_id = request.run_id)
        WHERE id = new.reservation_id ORDER BY last.reservation_id DESC LIMIT 1;
    END""",
    f"""CREATE TRIGGER spend_corrected AFTER INSERT ON corrections BEGIN
        UPDATE spend_marks SET spent_nanos = spent_nanos + {_CORRECTED_BY}
        WHERE {_ITS_RUN} AND (at, reservation_id) >= (
            SELECT at, reservation_id FROM spend_marks
            WHERE {_ITS_RUN} AND reservation_id = new.reservation_id ORDER BY at DESC);
    END""",
]


def _counts(table: str, keys: str, time_column: str, summary: str) -> list[str]:
    """Return the SQL that counts a table's rows by `keys`, with the detail and time of the latest of each."""
    new_values = ", ".join(f"new.{key}" for key in keys.split(", "))
    return [
        f"""CREATE TABLE {summary} ({keys}, count INTEGER, detail TEXT, {time_column} REAL,
                                    PRIMARY KEY ({keys}))""",
        f"""INSERT INTO {summary} SELECT {keys}, count(*), detail, max({time_column}) FROM {table}
            GROUP BY {keys}""",
        f"""CREATE TRIGGER {table}_in AFTER INSERT ON {table} BEGIN
            INSERT INTO {summary} VALUES ({new_values}, 1, new.detail, new.{time_column})
            ON CONFLICT ({keys}) DO UPDATE
            SET count = count + 1, detail = excluded.detail, {time_column} = excluded.{time_column};
        END""",
    ]


FIFTH = [
    *_CALL_TOTALS,
    *_CANDIDATE_COSTS,
    *_JUDGING_TOTALS,
    *_SPEND_MARKS,
    *_counts("failures", "run_id, role, link, kind", "failed_at", "failure_counts"),
    *_counts("fallbacks", "run_id, role, from_link, to_link, kind", "fell_at", "fallback_counts"),
    "DROP INDEX failures_by_run",
    "CREATE INDEX failures_by_time ON failures (run_id, failed_at)",
    "DROP INDEX fallbacks_by_run",
    "CREATE INDEX fallbacks_by_step ON fallbacks (run_id, step)",
]
