"""Dispatch: the one path of every model call, and the whole retry and fallback policy."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path

from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest
from harness.adapters.protocol import LinkAdapter
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import E
from harness.errors import (
    BadRequestError,
    BudgetExhaustedError,
    FailClosedError,
    Failure,
    LinkError,
    MalformedError,
    NotSetUpError,
    NoValidAnswerError,
    TransientError,
    exhausted,
)
from harness.ledger import accounts, latency, runs
from harness.ledger.accounts import CallLabel
from harness.ledger.journal import Journal, PaidReply, StepKey
from harness.log import log
from harness.routing.call import CallState, RoleAnswer, mode_of
from harness.routing.health import Health
from harness.routing.table import RouteTable
from harness.spend.gate import AttemptAccount, Gate
from harness.spend.money import dollars
from harness.spend.pacing import Forecast
from harness.text import one_line
from harness.workspace.folder_state import FolderState

_ATTEMPTS = 2


class _RefusedReplyError(Exception):
    def __init__(self, corrected: ModelRequest) -> None:
        self.corrected = corrected


class Dispatcher:
    def __init__(
        self,
        table: RouteTable,
        adapters: Mapping[str, LinkAdapter],
        gate: Gate,
        health: Health,
        backoff: float = 1,
    ) -> None:
        self._table = table
        self._adapters = adapters
        self._gate = gate
        self._health = health
        self._journal = Journal(gate.database, gate.run_id)
        self._backoff = backoff
        self._quick: set[tuple[str, Link]] = set()
        """Roles and links that the ledger has shown not to be slow, with no slow attempt since."""
        self._told_of_effort: set[Link] = set()
        self._log = log.bind(run=gate.run_id)

    async def ask(
        self, contract: Contract[E], brief: Brief, step: str, earlier: Mapping[str, Link] | None = None
    ) -> RoleAnswer[E]:
        """The first valid envelope, whatever it decides. A step that has one is never bought again.

        `earlier` is the link that answered for each role that has worked on the same thing.
        """
        author = (earlier or {}).get(contract.policy.independent_of or "")
        call = CallState(contract, self._table.routes[contract.role], brief, step, author)
        inputs = (contract.prose, brief.subject or (brief.stable, brief.fresh))
        return await self._journal.paid_step(step, inputs, call.shape, partial(self._answer, call))

    def can_search(self, contract: Contract[E]) -> bool:
        """Whether this role's requests may search the web."""
        return mode_of(contract, self._table.routes[contract.role]) == "web"

    def is_set_up(self, role: str) -> bool:
        faults = map(self._health.fault, self._table.routes[role].chain)
        return not all(isinstance(fault, NotSetUpError) for fault in faults)

    async def forecast(self, contract: Contract[E], brief: Brief) -> Forecast:
        """What such a call would cost on the link most likely to take it."""
        call = CallState(contract, self._table.routes[contract.role], brief, "", None)
        refusals = []
        for link in sorted(call.route.chain, key=lambda link: bool(self._health.fault(link))):
            try:
                worst_case = await self._adapters[link.provider].quote(link, call.query)
            except LinkError as error:
                refusals.append(Failure(str(link), 0, error.kind, str(error)))
                continue
            if (cap := call.route.call_cap) is not None and worst_case > cap:
                raise BudgetExhaustedError(
                    f"one request of the {contract.role} could cost {dollars(worst_case)}, which is over "
                    f"its route's budget_usd, {dollars(cap)}: raise that, or lower max_output_tokens"
                )
            kind = (self._gate.run_id, contract.role, link.provider, link.model)
            average = self._gate.database.read(accounts.average_call, *kind)
            return Forecast(max(worst_case, average or 0), average)  # an agent's call is many requests
        raise FailClosedError(f"no link of the {contract.role}'s chain could take a request", refusals)

    async def _answer(self, call: CallState[E], key: StepKey, bought: list[PaidReply]) -> RoleAnswer[E]:
        call.key = key
        query = call.query
        if query.mode == "write" and isinstance(query.workspace, Path):
            call.survey = await asyncio.to_thread(FolderState, query.workspace, self._gate.ledger.folder)
        answer = call.replay(bought) or await self._walk_chain(call)
        for cause in {f.link: f for f in call.failures if f.link != str(answer.link)}.values():
            if cause.kind != NotSetUpError.kind:
                fell = (self._gate.run_id, call.step, call.contract.role, cause, str(answer.link))
                await self._gate.database.transact(runs.record_fallback, *fell)
        return answer

    async def _walk_chain(self, call: CallState[E]) -> RoleAnswer[E]:
        async for link in self._slow_ones_last(call):
            await self._health.wait_for_first_word(link)
            fault = self._health.fault(link)
            if isinstance(fault, NotSetUpError):  # that is on the record already
                call.failures.append(Failure(str(link), 0, fault.kind, str(fault)))
            elif not call.allows(link):
                await self._record(call, link, 0, "same_vendor", f"shares a vendor with {call.author}")
            elif fault and not self._health.take_probe(link):
                await self._record(call, link, 0, "resting", str(fault))
                if isinstance(fault, TransientError):
                    call.put_off[link] = _ATTEMPTS
            elif answer := await self._try_link(call, link, attempts=1 if fault else _ATTEMPTS):
                return answer
        role = call.contract.role
        if any(failure.kind == MalformedError.kind for failure in call.failures):
            raise NoValidAnswerError(f"no link gave a valid answer for {role}", call.failures)
        for link, attempts in call.put_off.items():  # a breaker saves requests, and should not end a run
            if answer := await self._try_link(call, link, attempts):
                return answer
        raise exhausted(f"every link of the {role} chain failed", call.failures)

    async def _slow_ones_last(self, call: CallState[E]) -> AsyncIterator[Link]:
        *earlier, last = call.route.chain
        slow = []
        role = call.contract.role
        limit = call.route.slow_seconds
        for link in earlier:
            if (role, link) not in self._quick:
                seconds = (
                    self._gate.database.read(latency.recent_seconds, role, link.provider, link.model) or 0
                )
                if seconds > limit:
                    slow.append(link)
                    await self._record(
                        call, link, 0, "slow", f"takes {seconds:.3g} s, over slow_seconds, {limit:g}"
                    )
                    continue
                self._quick.add((role, link))
            yield link
        for link in (last, *slow):
            yield link

    async def _try_link(self, call: CallState[E], link: Link, attempts: int) -> RoleAnswer[E] | None:
        """None means: go on to the next link. Budget and ledger errors pass straight through."""
        refused = call.refused_before.get(link, [])
        query = refused[-1] if refused else call.query
        malformed = len(refused)
        transient = 0
        for number in count(1):
            if malformed >= _ATTEMPTS:
                break
            try:
                return await self._attempt(call, link, query, number)
            except _RefusedReplyError as error:
                query = error.corrected
                malformed = malformed + 1
            except TransientError as error:
                if (transient := transient + 1) >= attempts or error.retry_after > call.route.timeout_seconds:
                    break
                await self._gate.pause(error.retry_after + self._backoff * (number + random.random()))
                if self._health.fault(link) and link != call.route.chain[-1] and link not in call.put_off:
                    call.put_off[link] = attempts - transient
                    break
            except BadRequestError as error:
                raise FailClosedError(
                    f"the request for {call.contract.role} was refused", call.failures
                ) from error
            except LinkError:
                break
        return None

    async def _attempt(
        self, call: CallState[E], link: Link, query: ModelRequest, number: int
    ) -> RoleAnswer[E]:
        role = call.contract.role
        started = time.monotonic()
        reply = None
        account = AttemptAccount(
            self._gate,
            CallLabel(call.step, role, link.provider, link.model, number),
            call.route.call_cap,
            call.key,
        )
        try:
            reply = await self._adapters[link.provider].complete(link, query, account)
            self._health.answered(link)
            envelope = call.read(reply)
        except LinkError as error:
            self._health.failed(link, error)
            await self._record(call, link, number, error.kind, str(error))
            await account.write_off(error.loss, str(error))
            await _stop_if_half_done(call)
            if isinstance(error, MalformedError):
                raise _RefusedReplyError(call.corrected(reply, error)) from error
            raise
        finally:
            if (seconds := time.monotonic() - started) > call.route.slow_seconds:
                self._quick.discard((role, link))
        if reply.effort_ignored and link not in self._told_of_effort:
            self._told_of_effort.add(link)
            await self._record(call, link, number, "no_effort", f"effort = {link.effort} had no effect")
        outcome = {"model": reply.model or "unknown", "seconds": round(seconds, 3)}
        self._log.debug("answered", role=role, link=str(link), attempt=number, step=call.step, **outcome)
        return call.answer(link, reply, envelope, await call.changed_files())

    async def _record(self, call: CallState[E], link: Link, attempt: int, kind: str, detail: str) -> None:
        role = call.contract.role
        failure = Failure(str(link), attempt, kind, detail)
        call.failures.append(failure)
        told = self._log.bind(role=role, step=call.step, **vars(failure))
        if kind == NotSetUpError.kind:
            told.debug("not set up")
        elif attempt:
            told.warning("effort ignored" if kind == "no_effort" else "attempt failed")
        else:
            told.info("link skipped")
        await self._gate.database.transact(runs.record_failure, self._gate.run_id, call.step, role, failure)


async def _stop_if_half_done(call: CallState[E]) -> None:
    """Another attempt would build on those changes, and its success would hide them."""
    if changed := await call.changed_files():
        message = f"it failed after changing {one_line(', '.join(changed))}, so it was not tried again"
        raise FailClosedError(message, call.failures)
