"""The database's format, as a list of migrations.

To change the format, append a migration. One that has been released is never edited.
"""

import sqlite3

from harness.errors import ConfigError
from harness.ledger import summaries, views

_MIN_SQLITE_VERSION = (3, 32)


def _append_only(table: str) -> list[str]:
    """Return the triggers that forbid changing or deleting a table's rows."""
    return [
        f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        for verb in ("update", "delete")
    ]


_FIRST = [
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        book TEXT NOT NULL,
        task TEXT NOT NULL,
        settings TEXT NOT NULL,
        status TEXT NOT NULL,
        stop_reason TEXT,
        started_at REAL NOT NULL,
        ended_at REAL,
        schedule_id INTEGER REFERENCES schedules,
        resumed_at REAL,
        seconds REAL NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE caps (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        limit_nanos INTEGER NOT NULL,
        spent_nanos INTEGER NOT NULL DEFAULT 0,
        held_nanos INTEGER NOT NULL DEFAULT 0,
        budget_id TEXT
    ) WITHOUT ROWID""",
    """CREATE TABLE budgets (
        id TEXT PRIMARY KEY,
        task TEXT,
        period TEXT,
        limit_nanos INTEGER NOT NULL
    )""",
    """CREATE TABLE reservations (
        id INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL REFERENCES runs,
        book TEXT NOT NULL,
        step TEXT NOT NULL,
        role TEXT NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        reserved_nanos INTEGER NOT NULL CHECK (reserved_nanos >= 0),
        reserved_at REAL NOT NULL,
        schedule_id INTEGER
    )""",
    "CREATE INDEX reservations_by_step ON reservations (run_id, step)",
    "CREATE INDEX reservations_by_role ON reservations (book, role, provider, model)",
    "CREATE INDEX reservations_by_time ON reservations (reserved_at)",
    """CREATE TABLE holds (
        reservation_id INTEGER NOT NULL REFERENCES reservations,
        cap_id TEXT NOT NULL REFERENCES caps,
        PRIMARY KEY (reservation_id, cap_id)
    ) WITHOUT ROWID""",
    """CREATE TABLE settlements (
        reservation_id INTEGER PRIMARY KEY REFERENCES reservations,
        basis TEXT NOT NULL,
        cost_nanos INTEGER NOT NULL CHECK (cost_nanos >= 0),
        input_tokens INTEGER,
        output_tokens INTEGER,
        cache_read_tokens INTEGER,
        cache_write_tokens INTEGER,
        answered_by TEXT,
        generation_id TEXT,
        http_status INTEGER,
        settled_at REAL NOT NULL
    )""",
    "CREATE INDEX settlements_assumed ON settlements (reservation_id) WHERE basis = 'assumed'",
    """CREATE TABLE corrections (
        reservation_id INTEGER PRIMARY KEY REFERENCES settlements,
        cost_nanos INTEGER NOT NULL CHECK (cost_nanos >= 0),
        input_tokens INTEGER,
        output_tokens INTEGER,
        corrected_at REAL NOT NULL
    )""",
    """CREATE TABLE losses (
        reservation_id INTEGER PRIMARY KEY REFERENCES reservations,
        cause TEXT NOT NULL,
        detail TEXT NOT NULL
    )""",
    """CREATE TABLE transcripts (
        reservation_id INTEGER PRIMARY KEY REFERENCES reservations,
        request BLOB NOT NULL,
        reply BLOB
    )""",
    """CREATE TABLE unmetered_calls (
        id INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        role TEXT NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        started_at REAL NOT NULL,
        seconds REAL NOT NULL,
        finished INTEGER NOT NULL DEFAULT 0,
        answered_by TEXT,
        input_tokens INTEGER,
        output_tokens INTEGER,
        rest_until REAL,
        request BLOB,
        reply BLOB
    )""",
    "CREATE INDEX unmetered_by_run ON unmetered_calls (run_id)",
    "CREATE INDEX unmetered_by_provider ON unmetered_calls (provider, started_at)",
    """CREATE TABLE failures (
        id INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        role TEXT NOT NULL,
        link TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        failed_at REAL NOT NULL
    )""",
    "CREATE INDEX failures_by_run ON failures (run_id)",
    """CREATE TABLE fallbacks (
        run_id TEXT NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        role TEXT NOT NULL,
        from_link TEXT NOT NULL,
        to_link TEXT NOT NULL,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        fell_at REAL NOT NULL
    )""",
    "CREATE INDEX fallbacks_by_run ON fallbacks (run_id)",
    """CREATE TABLE steps (
        run_id TEXT NOT NULL REFERENCES runs,
        name TEXT NOT NULL,
        input_hash TEXT NOT NULL,
        result TEXT NOT NULL,
        finished_at REAL NOT NULL,
        PRIMARY KEY (run_id, name, input_hash)
    )""",
    """CREATE TABLE unread_replies (
        run_id TEXT NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        input_hash TEXT NOT NULL,
        link TEXT NOT NULL,
        reply TEXT NOT NULL
    )""",
    "CREATE INDEX unread_replies_by_step ON unread_replies (run_id, step)",
    """CREATE TABLE candidates (
        id TEXT PRIMARY KEY,
        run_id TEXT NOT NULL REFERENCES runs,
        lineage TEXT NOT NULL,
        parent_id TEXT,
        commit_id TEXT,
        author TEXT,
        idea TEXT NOT NULL,
        status TEXT NOT NULL,
        detail TEXT NOT NULL,
        score REAL,
        rank INTEGER,
        lane INTEGER,
        generation INTEGER,
        role TEXT,
        partner_id TEXT,
        leader_id TEXT,
        reached INTEGER NOT NULL,
        advisers TEXT NOT NULL,
        digest TEXT,
        scorer TEXT,
        measurement TEXT,
        started_at REAL NOT NULL,
        ended_at REAL
    )""",
    "CREATE INDEX candidates_by_run ON candidates (run_id)",
    "CREATE INDEX candidates_that_led ON candidates (run_id, rank) WHERE rank IS NOT NULL",
    "CREATE INDEX candidates_by_lineage ON candidates (lineage)",
    "CREATE INDEX candidates_by_digest ON candidates (digest)",
    "CREATE INDEX candidates_by_parent ON candidates (parent_id)",
    """CREATE TABLE lessons (
        book TEXT NOT NULL,
        task TEXT NOT NULL,
        texts TEXT NOT NULL,
        said_at REAL NOT NULL,
        PRIMARY KEY (book, task)
    )""",
    """CREATE TABLE counterexamples (
        id INTEGER PRIMARY KEY,
        book TEXT NOT NULL,
        task TEXT NOT NULL,
        text TEXT NOT NULL,
        candidate_id TEXT NOT NULL REFERENCES candidates,
        UNIQUE (book, task, text)
    )""",
    """CREATE TABLE approvals (
        id TEXT PRIMARY KEY,
        candidate_id TEXT NOT NULL REFERENCES candidates,
        name TEXT NOT NULL,
        command TEXT NOT NULL,
        terms TEXT NOT NULL,
        price_nanos INTEGER NOT NULL,
        reason TEXT NOT NULL,
        state TEXT NOT NULL,
        expires_at REAL NOT NULL
    )""",
    "CREATE INDEX approvals_by_candidate ON approvals (candidate_id)",
    "CREATE TABLE defaults (role TEXT PRIMARY KEY, link TEXT NOT NULL, effort TEXT)",
    """CREATE TABLE plans (
        repository TEXT NOT NULL,
        slot TEXT NOT NULL,
        text TEXT NOT NULL,
        verdict TEXT NOT NULL,
        review TEXT NOT NULL,
        run_id TEXT NOT NULL REFERENCES runs,
        PRIMARY KEY (repository, slot)
    )""",
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, task TEXT NOT NULL, text TEXT NOT NULL)",
    """CREATE TABLE schedules (
        id INTEGER PRIMARY KEY,
        task TEXT NOT NULL,
        settings TEXT NOT NULL,
        timer TEXT,
        set_at REAL NOT NULL,
        halted TEXT,
        halt_reason TEXT,
        removed INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE ticks (
        id INTEGER PRIMARY KEY,
        schedule_id INTEGER NOT NULL REFERENCES schedules,
        started_at REAL NOT NULL,
        outcome TEXT,
        detail TEXT,
        finished INTEGER NOT NULL DEFAULT 0,
        spent_nanos INTEGER NOT NULL DEFAULT 0
    )""",
    *_append_only("reservations"),
    *_append_only("settlements"),
    *_append_only("corrections"),
    *views.FIRST,
]

_SECOND = [
    "CREATE TABLE tasks (folder TEXT PRIMARY KEY, signature TEXT NOT NULL)",
    "ALTER TABLE schedules ADD COLUMN timer_task TEXT",
    """CREATE TABLE approved_plans (
        repository TEXT NOT NULL,
        slot TEXT NOT NULL,
        text TEXT NOT NULL,
        verdict TEXT NOT NULL,
        review TEXT NOT NULL,
        run_id TEXT NOT NULL REFERENCES runs,
        PRIMARY KEY (repository, slot)
    )""",
    "INSERT INTO approved_plans SELECT * FROM plans WHERE verdict = 'approve'",
]

_THIRD = [
    "ALTER TABLE steps ADD COLUMN kind TEXT NOT NULL DEFAULT 'measurement'",
    # Earlier formats stored no kind, so it is worked out once, from the fields of the result.
    """UPDATE steps SET kind = CASE
        WHEN json_type(result, '$.envelope') IS NOT NULL THEN 'answer'
        WHEN json_type(result, '$.parent_id') IS NOT NULL THEN 'assignment'
        WHEN json_type(result, '$.description') IS NOT NULL THEN 'duplicate_check'
        WHEN json_type(result, '$.value') IS NOT NULL THEN 'judged_score'
        WHEN json_type(result, '$.commit') IS NOT NULL THEN 'snapshot'
        ELSE 'check' END
       WHERE json_type(result, '$.outcome') IS NULL""",
    """CREATE TABLE generations (
        reservation_id INTEGER PRIMARY KEY REFERENCES reservations,
        generation_id TEXT NOT NULL
    )""",
    """CREATE TABLE waits (
        id INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL REFERENCES runs,
        role TEXT NOT NULL,
        cause TEXT NOT NULL,
        started_at REAL NOT NULL,
        gives_up_at REAL NOT NULL,
        ended_at REAL,
        outcome TEXT
    )""",
    "CREATE INDEX waits_by_run ON waits (run_id)",
]

_FOURTH = [
    """CREATE TABLE request_splices (
        reservation_id INTEGER PRIMARY KEY REFERENCES reservations,
        base_id INTEGER NOT NULL REFERENCES transcripts CHECK (base_id < reservation_id),
        splices BLOB NOT NULL
    )""",
    "CREATE INDEX request_splices_by_base ON request_splices (base_id)",
    "ALTER TABLE reservations ADD COLUMN turn INTEGER",
    "ALTER TABLE unmetered_calls ADD COLUMN turn INTEGER",
    *views.FOURTH,
]

_FIFTH = [
    "ALTER TABLE notes ADD COLUMN given_at REAL",
    "ALTER TABLE notes ADD COLUMN ended_at REAL",
    # Only a task's latest five were in force.
    """UPDATE notes SET ended_at = 0 WHERE 5 <= (
        SELECT count(*) FROM notes AS later WHERE later.task = notes.task AND later.id > notes.id)""",
    *summaries.FIFTH,
    # AUTOINCREMENT, since a candidate knows by the ids which cases were kept after those that it has passed.
    """CREATE TABLE kept_cases (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        book TEXT NOT NULL,
        task TEXT NOT NULL,
        text TEXT NOT NULL,
        is_generated INTEGER NOT NULL,
        candidate_id TEXT NOT NULL,
        scorer TEXT NOT NULL,
        UNIQUE (book, task, text)
    )""",
]

MIGRATIONS = [_FIRST, _SECOND, _THIRD, _FOURTH, _FIFTH]


def readable_version(db: sqlite3.Connection) -> int:
    """Return the database's format number. Raises `ConfigError` if this installation cannot read it."""
    if sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
        raise ConfigError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the ledger needs 3.32: "
            "use a Python from python.org, uv or conda-forge"
        )
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise ConfigError(
            f"this ledger has format {version}, and this release reads up to {len(MIGRATIONS)}: "
            "upgrade harness"
        )
    return version


def migrate(db: sqlite3.Connection) -> None:
    """Bring the database up to date. The caller holds the write lock, so only one process does it."""
    version = readable_version(db)
    for number, statements in enumerate(MIGRATIONS[version:], start=version + 1):
        for statement in statements:
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {number}")
