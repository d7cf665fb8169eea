"""The gate: no metered request leaves without a durable reservation under every cap."""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from harness.aio import ChangeSignal, uninterrupted
from harness.errors import BudgetExhaustedError, HarnessError, InterruptError, LedgerError, OverbilledError
from harness.ledger import accounts, budgets
from harness.ledger.accounts import CallLabel, Cap, CapRefusal, Settlement
from harness.ledger.journal import PaidReply, StepKey, keep_reply
from harness.ledger.store import Ledger
from harness.log import log
from harness.spend.money import dollars

# Another process that shares a cap cannot wake us.
_POLL_SECONDS = 1
# With so many of our own requests in flight, a write waits this long for others to share its commit.
_BUSY_HOLDS = 16
_BUSY_LINGER = 0.02

Write = Callable[[sqlite3.Connection], None]


@dataclass(frozen=True)
class Reservation:
    id: int
    amount: int
    label: CallLabel


class Gate:
    def __init__(self, ledger: Ledger, run_id: str) -> None:
        self.database = ledger.database
        self.run_id = run_id
        self.stops: list[HarnessError] = []
        """Why the gate closed, in order. Empty while it is open."""
        self.ledger = ledger
        # What a crash left assumed would otherwise use up a call's own cap, and block every resume.
        self._sitting = secrets.token_hex(4)
        self._noted_at = 0.0
        self._own_holds: set[int] = set()
        self._queue = asyncio.Lock()
        self._changes = ChangeSignal()

    def close(self, cause: HarnessError) -> HarnessError:
        """Admit nothing more. Calls in flight finish, and are settled."""
        if cause not in self.stops:
            self.stops.append(cause)
        self._changes.announce()
        return cause

    def check_open(self, under_way: bool = False) -> None:
        """An interrupt lets a call that is `under_way` make the rest of its requests."""
        for stop in self.stops:
            if not (under_way and isinstance(stop, InterruptError)):
                raise stop

    def note_progress(self, phase: str | None = None) -> None:
        """For `harness jobs status`."""
        if phase or time.monotonic() > self._noted_at + 1:
            self._noted_at = time.monotonic()
            self.ledger.note_progress(self.run_id, phase)

    def check_not_interrupted(self) -> None:
        """For long work that costs nothing."""
        for stop in self.stops:
            if isinstance(stop, InterruptError):
                raise stop

    async def pause(self, seconds: float) -> None:
        """Sleep, but no longer than the gate stays open."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.stops:
                    await self._changes.next.wait()

    def balance(self) -> Cap:
        return self.database.read(accounts.read_cap, accounts.run_cap_id(self.run_id))

    async def reserve(self, account: "AttemptAccount", worst_case: int, request: bytes) -> Reservation:
        """Hold `worst_case`, waiting in line if it fits only once other holds have settled."""
        if not self._queue.locked() and (hold := await self._try(account, worst_case, request)):
            return hold
        async with self._queue:
            while True:
                changed = self._changes.next
                if hold := await self._try(account, worst_case, request):
                    return hold
                try:
                    async with asyncio.timeout(_POLL_SECONDS):
                        await changed.wait()
                except TimeoutError:
                    await uninterrupted(asyncio.to_thread(self.ledger.close_dead_runs))

    async def settle(self, hold: Reservation, settlement: Settlement, also: Write | None = None) -> None:
        """`also` is written in the same transaction."""
        self._own_holds.discard(hold.id)
        self._set_linger()
        await uninterrupted(self._settle(hold, settlement, also))
        self.note_progress()

    def _set_linger(self) -> None:
        self.database.linger = _BUSY_LINGER if len(self._own_holds) >= _BUSY_HOLDS else 0

    async def _try(self, account: "AttemptAccount", amount: int, request: bytes) -> Reservation | None:
        self.check_open(account.under_way)
        pending = self.database.transact(self._write_reservation, account, amount, request)
        try:
            answer = await pending
            self.check_open(account.under_way)
        except (asyncio.CancelledError, HarnessError) as error:
            if isinstance(error, LedgerError):
                self.close(error)
            if not pending.exception() and isinstance(unused := pending.result(), int):
                await self.settle(Reservation(unused, amount, account.label), Settlement("released", 0))
            raise
        if not isinstance(answer, CapRefusal):
            if account.step:  # the gateway's have none, and their first byte should not wait
                self._own_holds.add(answer)
                self._set_linger()
            return Reservation(answer, amount, account.label)
        if answer.final:
            raise self.close(
                short_of(answer.cap, f"the next {account.label.role} request could cost", amount)
            )
        return None

    def _write_reservation(
        self, db: sqlite3.Connection, account: "AttemptAccount", amount: int, request: bytes
    ) -> int | CapRefusal:
        self.ledger.check_room()
        cap_ids = budgets.caps_binding(db, self.run_id)
        if account.call_cap is not None:
            cap_ids.append(f"call:{self.run_id}:{self._sitting}:{account.label.step}")
            accounts.set_cap(db, cap_ids[-1], "its route's budget_usd", account.call_cap)
        return accounts.reserve(db, self.run_id, account.label, cap_ids, amount, request)

    async def _settle(self, hold: Reservation, settlement: Settlement, also: Write | None) -> None:
        if settlement.cost > hold.amount:
            # Before the write, so that nothing is admitted on the strength of prices now known to be wrong.
            overrun = self.close(
                OverbilledError(
                    f"{hold.label.provider}:{hold.label.model} cost {dollars(settlement.cost)} for a "
                    f"request whose limits allowed {dollars(hold.amount)}; the ledger has the true amount"
                )
            )

        def write(db: sqlite3.Connection) -> None:
            accounts.settle(db, hold.id, settlement)
            if also:
                also(db)

        try:
            await self.database.transact(write)
        except LedgerError:
            await self._write_again(write)
        self._changes.announce()
        if settlement.cost > hold.amount:
            raise overrun

    async def _write_again(self, write: Write) -> None:
        failed = retry_if_exception_type(LedgerError)
        try:
            async for attempt in AsyncRetrying(
                retry=failed, stop=stop_after_attempt(3), wait=wait_fixed(0.2), reraise=True
            ):
                with attempt:
                    await self.database.transact(write)
        except LedgerError as error:
            raise self.close(error) from None


@dataclass(frozen=True)
class AttemptAccount:
    """The gate as an adapter sees it: every request is charged to one attempt of one call."""

    gate: Gate
    label: CallLabel
    call_cap: int | None
    step: StepKey | None = None
    """Where its reply is kept for a resume."""
    under_way: bool = False
    reservations: list[int] = field(default_factory=list)

    async def reserve(self, worst_case: int, request: bytes) -> Reservation:
        hold = await self.gate.reserve(self, worst_case, request)
        self.reservations.append(hold.id)
        return hold

    async def write_off(self, cause: str, detail: str) -> None:
        if self.reservations:
            await self.gate.database.transact(accounts.write_off, self.reservations, cause, detail)

    def keep(self, db: sqlite3.Connection, reply: str) -> None:
        if self.step:
            keep_reply(db, self.step, PaidReply(f"{self.label.provider}:{self.label.model}", reply))


def short_of(cap: Cap, need: str, amount: int) -> BudgetExhaustedError:
    return BudgetExhaustedError(
        f"{need} {dollars(amount)}, and {dollars(cap.left)} is left of {cap.name}, {dollars(cap.limit)}",
        cap.kind,
    )


def as_stop(error: Exception) -> HarnessError:
    if isinstance(error, HarnessError):
        return error
    log.error("a fault in harness itself", exc_info=error)
    return HarnessError(f"a fault in harness itself: {error!r}")
