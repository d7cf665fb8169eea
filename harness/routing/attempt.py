"""One attempt on one link: send the request, validate the reply, and record how it went."""

import time
from collections.abc import Mapping
from dataclasses import replace

from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter
from harness.contracts.envelopes.base import AnswerT
from harness.errors import FailClosedError, Failure, FailureKind, LinkError
from harness.events.stream import emit
from harness.events.types import AttemptAnswered, LinkFailed
from harness.ledger import runs
from harness.ledger.accounts import CallLabel
from harness.routing.call import Accepted, CallState
from harness.routing.canary import Canary
from harness.routing.health import Health
from harness.routing.latency import Latency
from harness.runtime.account import AttemptAccount
from harness.runtime.context import RunContext
from harness.text import one_line


class AttemptRunner:
    """Makes attempts through the adapters, and tells the breakers, the ledger and the log of each."""

    def __init__(
        self,
        run: RunContext,
        adapters: Mapping[str, LinkAdapter],
        *,
        health: Health,
        latency: Latency,
        canary: Canary,
    ) -> None:
        self._run = run
        self._adapters = adapters
        self._health = health
        self._latency = latency
        self._canary = canary
        self._known_to_ignore_effort: set[Link] = set()

    async def attempt(self, call: CallState[AnswerT], link: Link, number: int) -> Accepted[AnswerT]:
        """Return a usable reply, or record and raise the `LinkError` that says why there is none."""
        role = call.contract.role
        label = CallLabel(call.step, role, link.provider, link.model, number, call.turn_number)
        account = AttemptAccount(self._run, label, step=call.key)
        adapter = self._adapters[link.provider]
        started = time.monotonic()
        reply = None
        try:
            await self._canary.check(link, call.route.timeout_seconds)
            request, call_cap = await call.prepare(link, adapter)
            account = replace(account, call_cap=call_cap)
            reply = await adapter.complete(link, request, account)
            self._health.answered(link)
            self._canary.answered(link)
            envelope = call.read(link, reply)
        except LinkError as error:
            self._health.failed(link, error)
            if error.may_pass and account.was_charged:
                self._canary.lost_money(link, error)
                self._health.cool_downs[link].count_loss(started)
                call.cool_down.count_loss(started)
            call.lost += sum(account.costs)
            call.learn_from(link, error, reply)
            await self.record(call, Failure(str(link), number, error.kind, str(error)))
            await account.write_off(error.loss, str(error))
            await _fail_if_files_changed(call)
            call.check_can_go_on(link, error)
            raise
        finally:
            seconds = time.monotonic() - started
            self._latency.observe(role, link, seconds, call.route.slow_seconds)

        if reply.effort_ignored and link not in self._known_to_ignore_effort:
            self._known_to_ignore_effort.add(link)
            detail = f"effort = {link.effort} had no effect"
            await self.record(call, Failure(str(link), number, FailureKind.NO_EFFORT, detail))
        emit(
            AttemptAnswered(
                role=role,
                step=call.step,
                link=str(link),
                attempt=number,
                model=reply.model or "unknown",
                seconds=round(seconds, 3),
            )
        )
        return Accepted(link, reply, envelope, await call.changed_files())

    async def record(self, call: CallState[AnswerT], failure: Failure) -> None:
        """Add a failure to the call's list, the log and the ledger."""
        call.failures.append(failure)
        await record_failure(self._run, call.step, call.contract.role, failure)


async def record_failure(run: RunContext, step: str, role: str, failure: Failure) -> None:
    """Write a link's failure to the log and the ledger."""
    emit(LinkFailed(role=role, step=step, **vars(failure)))
    await run.database.transact(runs.record_failure, run.id, step, role, failure)


async def _fail_if_files_changed(call: CallState[AnswerT]) -> None:
    """Stop if a failed agent changed the user's own folder. Another attempt would hide those changes."""
    if changed := await call.changed_files():
        message = f"it failed after changing {one_line(', '.join(changed))}, so it was not tried again"
        raise FailClosedError(message, call.failures)
