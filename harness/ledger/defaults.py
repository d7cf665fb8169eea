"""The default link and effort of each role, as `harness config` sets them."""

import sqlite3
from typing import NamedTuple


class RoleDefault(NamedTuple):
    """The link and effort that a role uses unless a command names others."""

    link: str
    effort: str | None


def put(db: sqlite3.Connection, role: str, default: RoleDefault | None) -> None:
    """Set a role's default, or clear it with None."""
    db.execute("DELETE FROM defaults WHERE role = ?", (role,))
    if default:
        db.execute("INSERT INTO defaults VALUES (?, ?, ?)", (role, default.link, default.effort))


def by_role(db: sqlite3.Connection) -> dict[str, RoleDefault]:
    """Return every default that is set, by role."""
    rows = db.execute("SELECT role, link, effort FROM defaults ORDER BY role")
    return {role: RoleDefault(link, effort) for role, link, effort in rows}
