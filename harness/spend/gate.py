"""The gate: no metered request leaves without a durable reservation under every cap."""

import asyncio
import sqlite3
from contextlib import suppress
from dataclasses import dataclass

import structlog
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from harness.errors import BudgetExhaustedError, FailClosedError, HarnessError, LedgerError
from harness.ledger import accounts
from harness.ledger.accounts import Cap, Purpose, Refusal, Settlement
from harness.ledger.database import Database
from harness.spend.money import dollars
from harness.waiting import Changes, uninterrupted

# Another process that shares a cap cannot wake us.
_POLL_SECONDS = 1


@dataclass(frozen=True)
class Hold:
    id: int
    amount: int
    purpose: Purpose


class Gate:
    def __init__(self, database: Database, run_id: str) -> None:
        self.database = database
        self.run_id = run_id
        self.stops: list[HarnessError] = []
        """Why the gate closed, in order. Empty while it is open."""
        self._queue = asyncio.Lock()
        self._changes = Changes()

    def close(self, cause: HarnessError) -> HarnessError:
        """Admit nothing more. Calls in flight finish, and are settled."""
        if cause not in self.stops:
            self.stops.append(cause)
        self._changes.announce()
        return cause

    def check_open(self) -> None:
        if self.stops:
            raise self.stops[0]

    async def pause(self, seconds: float) -> None:
        """Sleep, but no longer than the gate stays open."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.stops:
                    await self._changes.next.wait()

    async def balance(self) -> Cap:
        return await self.database.transact(accounts.read_cap, accounts.run_cap_id(self.run_id))

    async def reserve(self, purpose: Purpose, worst_case: int, request: bytes, call_cap: int | None) -> Hold:
        """Hold `worst_case`, waiting in line if it fits only once other holds have settled."""
        if not self._queue.locked() and (hold := await self._try(purpose, worst_case, request, call_cap)):
            return hold
        async with self._queue:
            while True:
                changed = self._changes.next
                if hold := await self._try(purpose, worst_case, request, call_cap):
                    return hold
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await changed.wait()

    async def settle(self, hold: Hold, settlement: Settlement) -> None:
        await uninterrupted(self._settle(hold, settlement))

    async def _try(self, purpose: Purpose, amount: int, request: bytes, call_cap: int | None) -> Hold | None:
        self.check_open()
        pending = self.database.submit(self._write_reservation, purpose, amount, request, call_cap)
        try:
            answer = await uninterrupted(asyncio.wrap_future(pending))
            self.check_open()
        except (asyncio.CancelledError, HarnessError) as error:
            if isinstance(error, LedgerError):
                self.close(error)
            if not pending.exception() and isinstance(unused := pending.result(), int):
                await self.settle(Hold(unused, amount, purpose), Settlement("released", 0))
            raise
        if not isinstance(answer, Refusal):
            return Hold(answer, amount, purpose)
        if answer.final:
            raise self.close(self._explain(answer.cap, purpose, amount))
        return None

    def _write_reservation(
        self, db: sqlite3.Connection, purpose: Purpose, amount: int, request: bytes, call_cap: int | None
    ) -> int | Refusal:
        cap_ids = [accounts.run_cap_id(self.run_id)]
        if call_cap is not None:
            cap_ids.append(f"call:{self.run_id}:{purpose.step}")
            accounts.open_cap(db, cap_ids[-1], call_cap)
        return accounts.reserve(db, self.run_id, purpose, cap_ids, amount, request)

    def _explain(self, cap: Cap, purpose: Purpose, amount: int) -> BudgetExhaustedError:
        name = "the run's cap" if cap.id == accounts.run_cap_id(self.run_id) else "its route's budget_usd"
        return BudgetExhaustedError(
            f"the {purpose.role}'s next request could cost {dollars(amount)}, and "
            f"{dollars(max(cap.limit - cap.spent, 0))} is left of {name}, {dollars(cap.limit)}"
        )

    async def _settle(self, hold: Hold, settlement: Settlement) -> None:
        if settlement.cost > hold.amount:
            # Before the write, so that nothing is admitted on the strength of prices now known to be wrong.
            overrun = self.close(
                FailClosedError(
                    f"{hold.purpose.provider}:{hold.purpose.model} cost {dollars(settlement.cost)} for a "
                    f"request whose limits allowed {dollars(hold.amount)}; the ledger has the true amount"
                )
            )
        try:
            await self._write_settlement(hold, settlement)
        except LedgerError as error:
            raise self.close(error) from None
        self._changes.announce()
        if settlement.cost > hold.amount:
            raise overrun

    @retry(
        retry=retry_if_exception_type(LedgerError),
        stop=stop_after_attempt(3),
        wait=wait_fixed(0.2),
        reraise=True,
    )
    async def _write_settlement(self, hold: Hold, settlement: Settlement) -> None:
        await self.database.transact(accounts.settle, hold.id, settlement)


@dataclass(frozen=True)
class Tab:
    """The gate as an adapter sees it: every request is charged to one attempt of one call."""

    gate: Gate
    purpose: Purpose
    call_cap: int | None

    async def reserve(self, worst_case: int, request: bytes) -> Hold:
        return await self.gate.reserve(self.purpose, worst_case, request, self.call_cap)


def as_stop(error: Exception) -> HarnessError:
    if isinstance(error, HarnessError):
        return error
    structlog.get_logger().error("a fault in harness itself", exc_info=error)
    return HarnessError(f"a fault in harness itself: {error!r}")
