"""The dispatcher: the one path of every model call.

`Dispatcher.ask` first looks in the journal. If the step has no answer yet, `chain.py` picks links in
order, `retry.py` decides how often to try each, and `attempt.py` makes each attempt through an adapter.
If every link is away, `outage.py` waits for one.

A call with tools is run by the `agent` package, which takes each turn through `Dispatcher.turn`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial

from harness.adapters.links import Link
from harness.adapters.protocol import LinkAdapter
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import AnswerT
from harness.errors import (
    BudgetExhaustedError,
    ConfigError,
    FailClosedError,
    Failure,
    FailureKind,
    LedgerError,
    LinkError,
    MalformedError,
    NotSetUpError,
    PassedOverError,
    UnfinishedError,
)
from harness.ledger import accounts, runs
from harness.ledger.journal import PaidReply, StepKey, StepKind
from harness.routing.answer import RoleAnswer, answer_type
from harness.routing.attempt import AttemptRunner, record_failure
from harness.routing.call import Accepted, CallState, mode_of
from harness.routing.canary import Canary
from harness.routing.chain import ChainWalker
from harness.routing.health import Health
from harness.routing.latency import Latency
from harness.routing.outage import OutageWaiter
from harness.routing.table import RouteTable
from harness.routing.turn import ConversationLostError, TurnCall, TurnOutcome, TurnRequest
from harness.runtime.context import RunContext
from harness.spend.money import dollars
from harness.spend.pacing import Forecast
from harness.text import one_line
from harness.workspace.folder_state import FolderState

# A longer pause is a wait, which all lanes share and the user is told of.
_LONGEST_PAUSE_SECONDS = 20

InTurns = Callable[[CallState[AnswerT]], Awaitable[RoleAnswer[AnswerT]]]
"""Works on a call in turns, until it has an answer."""


class Dispatcher:
    """Asks roles on behalf of one run. `connect` makes one."""

    def __init__(
        self,
        run: RunContext,
        table: RouteTable,
        adapters: Mapping[str, LinkAdapter],
        health: Health,
        backoff_seconds: float = 1,
        *,
        optional_roles: Collection[str] = (),
        wait_minutes: float = 0,
    ) -> None:
        """Make the dispatcher of `run`.

        A call may wait `wait_minutes` for a working link, unless its role is one of `optional_roles`.
        """
        self.replaceable: set[str] = set()
        """The engineers whose work another can do at present. A call that fails them is passed over."""
        self._run = run
        self._table = table
        self._adapters = adapters
        self._health = health
        self._optional_roles = optional_roles
        self._wait_minutes = wait_minutes
        latency = Latency(run.database)
        # A caller who does not wait makes few attempts anyway, and no request to an agent CLI is tiny.
        canary = Canary(run, {name: adapters[name] for name in table.providers} if wait_minutes else {})
        self._chain = ChainWalker(
            attempts=AttemptRunner(run, adapters, health=health, latency=latency, canary=canary),
            health=health,
            latency=latency,
            stop=run.stop,
            backoff_seconds=backoff_seconds,
        )
        self._waiter = OutageWaiter(
            run,
            adapters,
            self._chain,
            engineers=table.engineers,
            wait_minutes=wait_minutes,
            backoff_seconds=backoff_seconds,
        )

    async def ask(
        self,
        contract: Contract[AnswerT],
        brief: Brief,
        step: str,
        earlier: Mapping[str, Link] | None = None,
        in_turns: InTurns[AnswerT] | None = None,
    ) -> RoleAnswer[AnswerT]:
        """Return the role's first valid answer, whatever it decides. A step is never paid for twice.

        `earlier` gives the link that answered for each role that has worked on the same thing, so that a
        judge can be kept independent of the author. An optional role with no answer raises `PassedOverError`.
        Without `in_turns`, the answer is a single reply.
        """
        route = self._table.routes[contract.role]
        is_optional = contract.role in self._optional_roles
        call = CallState(
            contract=contract,
            route=route,
            brief=brief,
            step=step,
            author=(earlier or {}).get(contract.policy.independent_of or ""),
            can_wait=bool(self._wait_minutes) and not is_optional,
            is_replaceable=lambda: contract.role in self.replaceable,
            has_work_to_lose=bool(earlier),
            longest_pause=route.timeout_seconds,
        )
        if self._wait_minutes or is_optional:
            call.longest_pause = _LONGEST_PAUSE_SECONDS
        work = partial(self._answer_or_pass_over, call, in_turns)
        # These are hashed into the step's key, so they are a stored format.
        inputs = (contract.hashed_prompt, brief.subject or (brief.cached_prefix, brief.body))
        return await self._run.journal.paid_step(step, inputs, answer_type(contract), work)

    async def turn(self, call: CallState[AnswerT], request: TurnRequest) -> tuple[TurnOutcome[AnswerT], bool]:
        """Take one turn of a call with tools, and say whether an earlier process had paid for it."""
        assert call.key
        turn = TurnCall.within(call, request)

        async def work(key: StepKey, paid: list[PaidReply]) -> TurnOutcome[AnswerT]:
            turn.key = key
            try:
                return turn.outcome(await self._walk(turn, paid))
            except ConversationLostError as error:
                return turn.outcome_type(link=request.link, cost=turn.lost, restart=str(error))
            except BudgetExhaustedError as error:
                if error.cap_kind != "call" or request.number == 1:
                    raise
                return turn.outcome_type(cost=turn.lost, out_of_money=str(error))
            finally:
                call.failures.extend(turn.failures)

        name = f"{call.step}/turn/{request.number}"
        outcome = await self._run.journal.paid_step(
            name, call.key.input_hash, turn.outcome_type, work, StepKind.TURN
        )
        return outcome, not turn.was_sent

    async def record_malformed(
        self, call: CallState[AnswerT], link: Link, request_id: int | None, error: str
    ) -> None:
        """Put on the record a turn that was of no use, and what it cost as lost."""
        failure = Failure(str(link), 1, FailureKind.MALFORMED, error)
        await record_failure(self._run, call.step, call.contract.role, failure)
        if request_id is not None:
            await self._run.database.transact(accounts.write_off, [request_id], MalformedError.loss, error)

    def can_search(self, contract: Contract[AnswerT]) -> bool:
        """Whether this role's requests may search the web."""
        return mode_of(contract, self._table.routes[contract.role]) == "web"

    def is_set_up(self, role: str) -> bool:
        """Whether any link of this role has its key or its program."""
        faults = map(self._health.fault, self._table.routes[role].chain)
        return not all(isinstance(fault, NotSetUpError) for fault in faults)

    def links_that_may_work(self, role: str) -> list[Link]:
        """The role's links, less those known to have a fault that will not pass."""
        faults = {link: self._health.fault(link) for link in self._table.routes[role].chain}
        return [link for link, fault in faults.items() if fault is None or fault.may_pass]

    async def forecast(self, contract: Contract[AnswerT], brief: Brief) -> Forecast:
        """What such a call would cost on the link that is most likely to take it."""
        role = contract.role
        route = self._table.routes[role]
        call = CallState(contract=contract, route=route, brief=brief, step="")
        refusals = []
        is_away = False
        for link in sorted(route.chain, key=lambda link: bool(self._health.fault(link))):
            try:
                worst_case = await self._adapters[link.provider].quote(link, call.request)
            except LinkError as error:
                refusals.append(Failure(str(link), 0, error.kind, str(error)))
                is_away = is_away or error.may_pass
                continue
            if route.call_cap is not None and worst_case > route.call_cap:
                if self._can_pass_over(role):
                    break
                raise BudgetExhaustedError(
                    f"one request of the {role} could cost {dollars(worst_case)}, which is over its route's "
                    f"budget_usd, {dollars(route.call_cap)}: raise that, or lower max_output_tokens"
                )
            average = self._run.database.read(
                accounts.average_call,
                self._run.id,
                role,
                link.provider,
                link.model,
                self._run.journal.under_way,
            )
            # An agent's call is many requests, so its average can be above one request's worst case.
            return Forecast(max(worst_case, average or 0), average)
        # The call itself will be passed over, or will wait. The gate holds the cap whatever the forecast.
        if self._can_pass_over(role) or (is_away and self._wait_minutes):
            return Forecast(0, None)
        raise FailClosedError(f"no link of the {role}'s chain could take a request", refusals)

    def _can_pass_over(self, role: str) -> bool:
        return role in self._optional_roles or role in self.replaceable

    async def _answer(
        self,
        call: CallState[AnswerT],
        in_turns: InTurns[AnswerT] | None,
        key: StepKey,
        paid: list[PaidReply],
    ) -> RoleAnswer[AnswerT]:
        call.key = key
        if in_turns is None:
            if folder := call.folder_to_write:
                call.folder_before = await asyncio.to_thread(FolderState, folder, self._run.ledger.folder)
            return call.answer(await self._walk(call, paid))
        # The route may have had no tools when such a reply was paid for.
        accepted = call.replay(paid)
        return call.answer(accepted) if accepted else await in_turns(call)

    async def _walk(self, call: CallState[AnswerT], paid: list[PaidReply]) -> Accepted[AnswerT]:
        accepted = call.replay(paid) or await self._waiter.answer(call)
        if accepted is None:
            raise call.no_answer_error(f"every link of the {call.contract.role} chain failed")
        await self._record_fallbacks(call, accepted.link)
        return accepted

    async def _answer_or_pass_over(
        self,
        call: CallState[AnswerT],
        in_turns: InTurns[AnswerT] | None,
        key: StepKey,
        paid: list[PaidReply],
    ) -> RoleAnswer[AnswerT]:
        try:
            return await self._answer(call, in_turns, key, paid)
        except (FailClosedError, ConfigError, BudgetExhaustedError) as error:
            if self._run.stop.is_set or isinstance(error, LedgerError):  # those are not the role's faults
                raise
            if isinstance(error, UnfinishedError):  # its caller may use the work so far
                raise
            role = call.contract.role
            if not self._can_pass_over(role):
                raise
            tried = [failure for failure in call.failures if failure.kind != FailureKind.NOT_SET_UP]
            cause = tried[-1].detail if tried and isinstance(error, FailClosedError) else one_line(str(error))
            link = tried[-1].link if tried else str(call.route.chain[0])
            failure = Failure(link, 0, FailureKind.PASSED_OVER, cause)
            await record_failure(self._run, call.step, role, failure)
            raise PassedOverError(f"the {role} was passed over: {error}") from error

    async def _record_fallbacks(self, call: CallState[AnswerT], answered_by: Link) -> None:
        """Record each other link that the call passed over, with its last failure."""
        chain = call.route.chain
        # After a wait, the links further down were away too, and the call did not fall back from them.
        passed = chain[: chain.index(answered_by)] if call.has_waited else chain
        names = {str(link) for link in passed} - {str(answered_by)}
        for failure in call.latest_failures:
            if failure.link in names and failure.kind != FailureKind.NOT_SET_UP:
                await self._run.database.transact(
                    runs.record_fallback,
                    self._run.id,
                    call.step,
                    call.contract.role,
                    failure,
                    str(answered_by),
                )
