"""What the live check found out about one link of one role."""

from dataclasses import dataclass
from typing import Literal

from harness.doctor.live.plan import LiveRequest
from harness.ledger.totals import Spend

LiveStatus = Literal["answered", "accepted", "failed", "not_tried"]
"""A request is only "accepted" if the check's small limits ended it before it had an answer."""


@dataclass(frozen=True, kw_only=True)
class LiveResult:
    """How one request went, or why it was not sent."""

    request: LiveRequest
    status: LiveStatus
    detail: str = ""
    fix: str | None = None
    model: str | None = None
    """The provider's own name for the model that replied, if it gave one."""
    seconds: float | None = None
    spend: Spend | None = None
    """None if the link is unmetered, or if no request was sent for this role."""
    same_as: str | None = None
    """The role whose request had the same link, schema and settings, and stands for this one."""

    @property
    def works(self) -> bool:
        return self.status in ("answered", "accepted")
