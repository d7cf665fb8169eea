"""The gate: no metered request leaves without a durable reservation under every cap.

Before a request is sent, `reserve` writes its worst-case cost to the ledger. After the reply, `settle`
replaces that with what it really cost. All amounts are integer nano-dollars.
"""

import asyncio
import secrets
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from harness.aio import ChangeSignal, uninterrupted
from harness.errors import BudgetExhaustedError, HarnessError, LedgerError, OverbilledError
from harness.ledger import accounts, budgets, corrections
from harness.ledger.accounts import CallLabel, Cap, CapRefusal, Settlement
from harness.ledger.corrections import Correction
from harness.ledger.store import Ledger
from harness.spend.money import dollars
from harness.stop import StopSignal

# Another process that shares a cap cannot wake us, so a waiting request looks again this often.
_POLL_SECONDS = 1
# With this many requests in flight, each write waits a moment so that others can share its commit.
_BUSY_REQUESTS = 16
_BUSY_LINGER_SECONDS = 0.05
# A generation's id is written this soon. A request that ends sooner has it written with its settlement.
_GENERATION_ID_SECONDS = 0.05

Write = Callable[[sqlite3.Connection], None]


@dataclass(frozen=True, kw_only=True)
class ReservationRequest:
    """What the gate is asked to admit."""

    label: CallLabel
    worst_case: int
    body: bytes
    """The request as it will be sent. The ledger keeps it."""
    call_cap: int | None = None
    """The route's `budget_usd`, which all the requests of one call share."""
    under_way: bool = False
    """Whether it belongs to an agent's call that has begun, which an interrupt lets finish."""
    can_linger: bool = False
    """Whether its writes may wait to share a commit. A program behind the gateway should not wait."""


@dataclass(frozen=True)
class Reservation:
    """Money that is held for one request until it is settled."""

    id: int
    amount: int
    label: CallLabel


class CostReconciler(Protocol):
    """Finds the true cost of calls that were settled as assumed, and gives it to `Gate.correct`."""

    def wake(self) -> None:
        """Say that a call has just been settled as assumed."""

    async def last_try(self) -> None:
        """Look up every such call now."""


class Gate:
    """Admits the requests of one run. It sets `stop` when the money runs out or the books are in doubt."""

    def __init__(self, ledger: Ledger, run_id: str, stop: StopSignal) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._run_id = run_id
        self._stop = stop
        # Each call's cap starts afresh in every process. A request that a crash cut off is charged at its
        # worst case, which could otherwise leave no room to try it again after a resume.
        self._process_token = secrets.token_hex(4)
        self._lingering: set[int] = set()
        self._id_writes: dict[int, asyncio.TimerHandle] = {}
        self._queue = asyncio.Lock()
        self._changes = ChangeSignal()
        stop.when_set(self._changes.announce)
        self.reconciler: CostReconciler | None = None
        self._assumed_call_caps: dict[int, str] = {}
        self._correction_callbacks: list[Callable[[], None]] = []

    def balance(self) -> Cap:
        """The run's own cap, with what is spent and held under it."""
        return self._database.read(accounts.read_cap, accounts.run_cap_id(self._run_id))

    async def tightest_cap(self) -> Cap:
        """Of all the caps that bind this run, the one with the least left."""
        return await self._database.transact(budgets.tightest_cap, self._run_id)

    async def tightest_cap_as_committed(self) -> Cap:
        """Like `tightest_cap`, but it does not wait for the writes that are queued."""
        return self._database.read(budgets.peek_tightest_cap, self._run_id) or await self.tightest_cap()

    async def reserve(self, request: ReservationRequest) -> Reservation:
        """Hold the request's worst case. If it fits only once others have settled, wait in line."""
        if not self._queue.locked() and (reservation := await self._try_to_reserve(request)):
            return reservation
        async with self._queue:
            while True:
                changed = self._changes.next
                if reservation := await self._try_to_reserve(request):
                    return reservation
                try:
                    async with asyncio.timeout(_POLL_SECONDS):
                        await changed.wait()
                except TimeoutError:
                    await uninterrupted(asyncio.to_thread(self._ledger.close_dead_runs))

    def note_generation(self, reservation: Reservation, generation_id: str) -> None:
        """Have a request's id written to the ledger, without waiting for that. Call it once at most."""
        self._id_writes[reservation.id] = asyncio.get_running_loop().call_later(
            _GENERATION_ID_SECONDS, self._write_generation, reservation.id, generation_id
        )

    async def settle(
        self, reservation: Reservation, settlement: Settlement, also: Write | None = None
    ) -> None:
        """Record what a request cost, and free the rest. `also` is written in the same transaction."""
        if id_write := self._id_writes.pop(reservation.id, None):
            id_write.cancel()
        self._lingering.discard(reservation.id)
        self._set_linger()
        await uninterrupted(self._settle(reservation, settlement, also))

    async def correct(self, correction: Correction) -> bool:
        """Replace an assumed cost with the true one. Returns False if that had been done already."""
        call = correction.call
        if correction.cost > call.reserved_nanos:
            self._stop.set(_overbilled(f"{call.provider}:{call.model}", correction.cost, call.reserved_nanos))
        call_cap_id = self._assumed_call_caps.pop(call.id, None)
        is_new = await self._database.transact(corrections.correct, correction, call_cap_id)
        self._changes.announce()
        for callback in self._correction_callbacks:
            callback()
        return is_new

    def when_corrected(self, callback: Callable[[], None]) -> None:
        """Call `callback` after each correction, which may have made room under the caps."""
        self._correction_callbacks.append(callback)

    async def _try_to_reserve(
        self, request: ReservationRequest, reconciled: bool = False
    ) -> Reservation | None:
        """Return None if the request does not fit now, but may fit later."""
        self._stop.check(request.under_way)
        pending = self._database.transact(self._write_reservation, request)
        try:
            answer = await pending
            self._stop.check(request.under_way)
        except (asyncio.CancelledError, HarnessError) as error:
            if isinstance(error, LedgerError):
                self._stop.set(error)
            if not pending.exception() and isinstance(unused_id := pending.result(), int):
                unused = Reservation(unused_id, request.worst_case, request.label)
                await self.settle(unused, Settlement("released", 0))
            raise
        if isinstance(answer, CapRefusal):
            if answer.final and self.reconciler and not reconciled:
                await self.reconciler.last_try()
                return await self._try_to_reserve(request, reconciled=True)
            if answer.final:
                need = f"the next {request.label.role} request could cost"
                shortfall = short_of(answer.cap, need, request.worst_case)
                # A route's own budget ends only this call. Its caller knows whether the run can go on.
                raise shortfall if answer.cap.kind == "call" else self._stop.set(shortfall)
            return None
        if request.can_linger:
            self._lingering.add(answer)
            self._set_linger()
        return Reservation(answer, request.worst_case, request.label)

    def _write_reservation(self, db: sqlite3.Connection, request: ReservationRequest) -> int | CapRefusal:
        self._ledger.check_room()
        cap_ids = budgets.caps_binding(db, self._run_id)
        if request.call_cap is not None:
            call_cap_id = self._call_cap_id(request.label)
            accounts.set_cap(db, call_cap_id, "its route's budget_usd", request.call_cap)
            cap_ids.append(call_cap_id)
        return accounts.reserve(db, self._run_id, request.label, cap_ids, request.worst_case, request.body)

    def _write_generation(self, reservation_id: int, generation_id: str) -> None:
        written = self._database.transact(accounts.record_generation, reservation_id, generation_id)
        # A failure stops nothing: the settlement has the id too, and a ledger that is broken shows there.
        written.add_done_callback(asyncio.Future.exception)

    def _call_cap_id(self, label: CallLabel) -> str:
        return f"call:{self._run_id}:{self._process_token}:{label.step}"

    async def _settle(self, reservation: Reservation, settlement: Settlement, also: Write | None) -> None:
        overrun = None
        if settlement.cost > reservation.amount:
            # Stop before the write, so that nothing is admitted on prices that are now known to be wrong.
            link = f"{reservation.label.provider}:{reservation.label.model}"
            overrun = self._stop.set(_overbilled(link, settlement.cost, reservation.amount))
        if settlement.basis == "assumed":
            self._assumed_call_caps[reservation.id] = self._call_cap_id(reservation.label)

        def write(db: sqlite3.Connection) -> None:
            accounts.settle(db, reservation.id, settlement)
            if also:
                also(db)

        try:
            await self._database.transact(write)
        except LedgerError:
            await self._write_again(write)
        self._changes.announce()
        if settlement.basis == "assumed" and self.reconciler:
            self.reconciler.wake()
        if overrun:
            raise overrun

    async def _write_again(self, write: Write) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(LedgerError),
            stop=stop_after_attempt(3),
            wait=wait_fixed(0.2),
            reraise=True,
        )
        try:
            async for attempt in retrying:
                with attempt:
                    await self._database.transact(write)
        except LedgerError as error:
            raise self._stop.set(error) from None

    def _set_linger(self) -> None:
        is_busy = len(self._lingering) >= _BUSY_REQUESTS
        self._database.linger = _BUSY_LINGER_SECONDS if is_busy else 0


def short_of(cap: Cap, need: str, amount: int) -> BudgetExhaustedError:
    """The error for an `amount` that does not fit under `cap`. `need` begins its sentence."""
    return BudgetExhaustedError(
        f"{need} {dollars(amount)}, and {dollars(cap.left)} is left of {cap.name}, {dollars(cap.limit)}",
        cap.kind,
    )


def _overbilled(link: str, cost: int, reserved: int) -> OverbilledError:
    return OverbilledError(
        f"{link} cost {dollars(cost)} for a request whose limits "
        f"allowed {dollars(reserved)}; the ledger has the true amount"
    )
