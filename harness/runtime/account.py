"""The account that an adapter charges: all that one attempt may do with the gate and the ledger."""

import sqlite3
from dataclasses import dataclass, field
from functools import partial

from harness.events.stream import heartbeat
from harness.ledger import accounts
from harness.ledger.accounts import CallLabel, Settlement
from harness.ledger.journal import PaidReply, StepKey, keep_reply
from harness.runtime.context import RunContext
from harness.spend.gate import Reservation, ReservationRequest


@dataclass(frozen=True)
class AttemptAccount:
    """Charges requests to one attempt of one call, and keeps its reply for a resume."""

    run: RunContext
    label: CallLabel
    call_cap: int | None = None
    """The route's `budget_usd`."""
    step: StepKey | None = None
    """The journal step that its reply is kept under. With None, no reply is kept."""
    under_way: bool = False
    """Whether these are the requests of an agent's call that has begun."""
    reservation_ids: list[int] = field(default_factory=list)
    costs: list[int] = field(default_factory=list)
    """What each of its settled requests cost, in nano-dollars."""

    @property
    def was_charged(self) -> bool:
        """Whether any of its requests was settled at a cost above zero."""
        return any(self.costs)

    async def reserve(self, worst_case: int, body: bytes) -> Reservation:
        """Hold the most that a request can cost. Only then may it be sent."""
        request = ReservationRequest(
            label=self.label,
            worst_case=worst_case,
            body=body,
            call_cap=self.call_cap,
            under_way=self.under_way,
            can_linger=self.step is not None,
        )
        reservation = await self.run.gate.reserve(request)
        self.reservation_ids.append(reservation.id)
        return reservation

    def note_generation(self, reservation: Reservation, generation_id: str) -> None:
        """Store the provider's id for a request in flight, so that its cost can be found after a crash."""
        self.run.gate.note_generation(reservation, generation_id)

    async def settle(
        self, reservation: Reservation, settlement: Settlement, reply: str | None = None
    ) -> None:
        """Record a request's cost. `reply` is kept in the same commit, so a crash cannot part the two."""
        keep = None if reply is None else partial(self._write_reply, reply=reply)
        self.costs.append(settlement.cost)  # first, since the gate may raise after it has written
        await self.run.gate.settle(reservation, settlement, keep)
        heartbeat()

    async def keep_reply(self, reply: str) -> None:
        """Keep a reply that took many requests, as an agent's does."""
        await self.run.database.transact(self._write_reply, reply)

    async def write_off(self, cause: str, detail: str) -> None:
        """Mark all that this attempt cost as lost to `cause`, for the report."""
        if self.reservation_ids:
            await self.run.database.transact(accounts.write_off, self.reservation_ids, cause, detail)

    def _write_reply(self, db: sqlite3.Connection, reply: str) -> None:
        if self.step:
            keep_reply(db, self.step, PaidReply(f"{self.label.provider}:{self.label.model}", reply))
