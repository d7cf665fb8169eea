"""The link and effort that `harness config` has set for a role."""

import sqlite3
from typing import NamedTuple


class RoleDefault(NamedTuple):
    link: str
    effort: str | None


def put(db: sqlite3.Connection, role: str, default: RoleDefault | None) -> None:
    db.execute("DELETE FROM defaults WHERE role = ?", (role,))
    if default:
        db.execute("INSERT INTO defaults VALUES (?, ?, ?)", (role, *default))


def by_role(db: sqlite3.Connection) -> dict[str, RoleDefault]:
    return {role: RoleDefault(*rest) for role, *rest in db.execute("SELECT * FROM defaults ORDER BY role")}
