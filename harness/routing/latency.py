"""Telling which links have been slow of late, so that a chain tries them last."""

from harness.adapters.links import Link
from harness.ledger import latency
from harness.ledger.database import Database


class Latency:
    """Reads each link's recent times from the ledger, and remembers the links that are quick."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._quick: set[tuple[str, Link]] = set()

    def seconds_if_slow(self, role: str, link: Link, limit: float) -> float | None:
        """The time that the link has lately taken for this role, if that is over `limit`."""
        if (role, link) in self._quick:
            return None
        seconds = self._database.read(latency.recent_seconds, role, link.provider, link.model) or 0
        if seconds > limit:
            return seconds
        self._quick.add((role, link))
        return None

    def observe(self, role: str, link: Link, seconds: float, limit: float) -> None:
        """Note an attempt's time. After a slow one, the ledger is asked again."""
        if seconds > limit:
            self._quick.discard((role, link))
