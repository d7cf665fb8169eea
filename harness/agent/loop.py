"""One call to a role that has tools.

1. The model replies, with tool calls. That is a **turn**: it is reserved, settled and journalled.
2. Each tool call is carried out in the role's copy, and its result is journalled. A bad call gets an error as
   its result. No call of a reply that was cut off is run.
3. The results go back to the model, with the turns and dollars that are left.
4. That repeats until the model calls `finish`, or gives a valid answer in plain text.

If the context fills or the chain moves to another link, a new conversation goes on from the copy and a
summary of the work. If the turns or the dollars run out, `UnfinishedWorkError` carries the work so far.

To resume is to run the loop again: the journal gives each reply and each result, and no command is run twice.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar, cast

from pydantic import BaseModel

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, PastTurn, ToolCall, ToolResult
from harness.agent.allowance import Allowance
from harness.agent.conversation import Conversation
from harness.agent.finish import FINISH, AnswerReader, finish_spec
from harness.agent.tools import Toolbox, ToolOutcome, error_outcome
from harness.contracts.envelopes.base import AnswerT
from harness.errors import MalformedError, NoValidAnswerError, UnfinishedError
from harness.events.stream import emit
from harness.events.types import ToolStarted
from harness.ledger.journal import StepKind
from harness.routing.answer import RoleAnswer
from harness.routing.call import CallState
from harness.routing.dispatcher import Dispatcher
from harness.routing.retry import MAX_MALFORMED_REPLIES
from harness.routing.table import RouteTable
from harness.routing.turn import TurnOutcome, TurnRequest
from harness.runtime.context import RunContext
from harness.templates import render
from harness.text import one_line
from harness.workspace.changes import FileChanges

M = TypeVar("M", bound=BaseModel)

_MAX_MALFORMED_TURNS = 4
_MAX_CALLS_IN_TURN = 32
_CHEAP_TOOLS = ("read", "edit")
_CUT_OFF = "the reply was truncated at its limit (max_output_tokens), so none of it was used. Write less"
_RESUMED = "[The run was interrupted. Your changes are kept, but other files that commands made are gone.]"


class UnfinishedWorkError(UnfinishedError):
    """An unfinished call, with what it had done."""

    def __init__(self, message: str, *, author: Link, changes: FileChanges, best: FileChanges | None) -> None:
        super().__init__(message)
        self.author = author
        """The last link, with the vendors of every link that changed a file."""
        self.changes = changes
        """The copy as the role left it."""
        self.best = best
        """The version that scored best in the role's own evaluations. None if none had a valid score."""


class _Opening(BaseModel):
    cached_prefix: str
    body: str
    instructions: str


class _AllowanceText(BaseModel):
    text: str


class ToolLoop(Generic[AnswerT]):
    """Takes one call from its brief to its answer."""

    _conversation: Conversation

    def __init__(
        self,
        call: CallState[AnswerT],
        *,
        run: RunContext,
        dispatcher: Dispatcher,
        table: RouteTable,
        toolbox: Toolbox,
        allowance: Allowance,
    ) -> None:
        self._call = call
        self._run = run
        self._dispatcher = dispatcher
        self._clis = table.clis
        self._toolbox = toolbox
        self._allowance = allowance
        self._reader = AnswerReader(call, toolbox)
        self._tools = [
            *toolbox.specs,
            finish_spec(cast(type, call.contract.envelope), "edit" in toolbox.names),
        ]
        self._number = 0
        self._last_link = call.route.chain[0]
        self._vendors: frozenset[str] = frozenset()
        self._malformed_turns = 0
        self._given_up: dict[Link, MalformedError] = {}
        self._must_tell_of_resume = False

    async def answer(self) -> RoleAnswer[AnswerT]:
        self._conversation = await self._open_conversation()
        while self._allowance.turns_left:
            outcome, is_replayed = await self._take_turn()
            if outcome.out_of_money and is_replayed and self._toolbox.best is None:
                continue  # the cap may have been raised since, and no candidate came of the call
            if outcome.out_of_money:
                raise self._unfinished(f"ran out of money: {outcome.out_of_money}")
            if outcome.restart:
                self._conversation.end()
                continue
            answer = outcome.answer
            if outcome.link and outcome.reply:
                answer = await self._act_on(outcome.link, outcome.reply)
            if answer:
                link = self._with_all_vendors(answer.link)
                return answer.model_copy(update={"link": link, "in_turns": outcome.reply is not None})
            if not is_replayed:
                self._call.brief.agent.check_wanted()
        raise self._unfinished("used all its turns (max_turns)")

    async def _open_conversation(self) -> Conversation:
        """Begin from the brief as the journal has it.

        A resumed run may word the brief anew, but signed reasoning is valid only after the same text.
        """
        brief = self._call.brief

        async def write_opening() -> _Opening:
            instructions = brief.overview + render(
                "agent",
                "tools.j2",
                turns=self._allowance.turns_left,
                can_edit="edit" in self._toolbox.names,
                may_have_git=isinstance(brief.agent.workspace, Path),
                has_history=bool(brief.agent.history),
                has_before=bool(brief.agent.before),
            )
            return _Opening(cached_prefix=brief.cached_prefix, body=brief.body, instructions=instructions)

        opening = await self._step(StepKind.OPENING, "", _Opening, write_opening)
        brief = replace(brief, cached_prefix=opening.cached_prefix, body=opening.body)
        return Conversation(brief, opening.instructions, self._toolbox.copy)

    async def _take_turn(self) -> tuple[TurnOutcome[AnswerT], bool]:
        """Return how the next turn ended, and whether an earlier process took it."""
        self._number += 1
        conversation = self._conversation
        request = TurnRequest(
            number=self._number,
            tools=self._tools,
            link=conversation.link,
            turns=conversation.turns,
            opening=conversation.opening_for,
            single_reply=lambda link: conversation.single_reply_brief(
                has_own_tools=link.provider in self._clis
            ),
            changes=self._toolbox.copy.changes,
            given_up=self._given_up,
            least_cap=self._allowance.least_cap,
            spent_before_resume=self._allowance.spent_before_resume,
        )
        try:
            outcome, is_replayed = await self._dispatcher.turn(self._call, request)
        except NoValidAnswerError as error:
            has_edits = "edit" in self._toolbox.names and self._toolbox.copy.changes
            if self._toolbox.best is None and not (has_edits and self._given_up):
                raise
            raise self._unfinished(f"lost its last link: {error}") from error
        self._allowance.count(outcome, is_replayed=is_replayed)
        return outcome, is_replayed

    async def _act_on(self, link: Link, reply: ModelReply) -> RoleAnswer[AnswerT] | None:
        """Carry out a reply's tool calls, and add the turn to the conversation, unless it has the answer."""
        assert reply.turn
        if link != self._conversation.link:
            self._malformed_turns = 0
        self._conversation.move_to(link)
        self._last_link = link
        files_before = dict(self._toolbox.copy.changes)

        calls = reply.turn.calls
        outcomes: list[ToolOutcome] = []
        # A reply with no calls is read as one try at an answer.
        for index, call in enumerate(calls or [None]):
            result = self._answer_or_error(link, reply, call, outcomes)
            if isinstance(result, RoleAnswer):
                return result
            outcomes.append(await self._outcome_of(index, call, result))
            if self._toolbox.copy.changes != files_before:
                self._vendors |= link.vendors

        is_malformed = all(outcome.is_malformed for outcome in outcomes)
        error = outcomes[-1].text.removeprefix("Error: ") if is_malformed else None
        allowance = await self._step(
            StepKind.ALLOWANCE,
            "/allowance",
            _AllowanceText,
            partial(self._close_turn, link, reply, error),
            is_cheap=not error,
        )
        results = [ToolResult(call, it.text, it.is_error) for call, it in zip(calls, outcomes, strict=False)]
        reminder = "" if calls else f"{outcomes[0].text}\nGo on with your tools, or call finish."
        turn = PastTurn(reply.turn, results, reminder)
        self._conversation.append(turn, text=reply.text, allowance=allowance.text)
        self._count_malformed(link, error, has_calls=bool(calls) or reply.turn.has_malformed_call)
        return None

    def _answer_or_error(
        self, link: Link, reply: ModelReply, call: ToolCall | None, earlier: Sequence[ToolOutcome]
    ) -> RoleAnswer[AnswerT] | ToolOutcome | None:
        """Return the answer that a call gives, or the error that stops it. None if a tool is to run."""
        if reply.truncated:
            return error_outcome(_CUT_OFF, is_malformed=True)
        if len(earlier) >= _MAX_CALLS_IN_TURN:
            return error_outcome(f"only the first {_MAX_CALLS_IN_TURN} calls of a turn are run")
        if call and call.name != FINISH:
            return None
        if reply.turn and reply.turn.has_malformed_call:
            return error_outcome("a tool call of yours was malformed, and was not run", is_malformed=True)
        if any(outcome.is_error for outcome in earlier):
            return error_outcome("an earlier call of this turn failed. See to that, and then finish")
        try:
            if call:
                return self._reader.from_arguments(link, reply, call.arguments)
            return self._reader.from_text(link, reply)
        except MalformedError as error:
            return error_outcome(f"that is not a valid answer: {error}", is_malformed=True)

    async def _outcome_of(self, index: int, call: ToolCall | None, error: ToolOutcome | None) -> ToolOutcome:
        """Carry a call out, unless it has an `error` already, and journal the outcome or replay it."""
        is_replayed = True

        async def use() -> ToolOutcome:
            nonlocal is_replayed
            is_replayed = False
            if error:
                return error
            assert call
            self._run.stop.check_not_interrupted()
            self._announce(call)
            return await self._toolbox.use(call)

        is_cheap = call is not None and call.name in _CHEAP_TOOLS
        outcome = await self._step(StepKind.TOOL, f"/tool/{index}", ToolOutcome, use, is_cheap=is_cheap)
        if call and is_replayed:
            self._toolbox.replay(call, outcome)
            self._must_tell_of_resume = self._must_tell_of_resume or call.name == "run"
        self._toolbox.remember(outcome)
        return outcome

    async def _close_turn(self, link: Link, reply: ModelReply, error: str | None) -> _AllowanceText:
        """Record a malformed turn as a loss, and write the note that tells the model what it has left."""
        assert reply.turn
        if error:
            await self._dispatcher.record_malformed(self._call, link, reply.turn.request_id, error)
        text = await self._allowance.describe()
        if self._must_tell_of_resume:
            self._must_tell_of_resume = False
            text = f"{_RESUMED}\n{text}"
        return _AllowanceText(text=text)

    def _count_malformed(self, link: Link, error: str | None, *, has_calls: bool) -> None:
        """Give a link up after too many useless turns in a row."""
        self._malformed_turns = self._malformed_turns + 1 if error else 0
        if error and self._malformed_turns >= (_MAX_MALFORMED_TURNS if has_calls else MAX_MALFORMED_REPLIES):
            self._given_up[link] = MalformedError(error)

    async def _step(
        self,
        kind: StepKind,
        suffix: str,
        shape: type[M],
        work: Callable[[], Awaitable[M]],
        *,
        is_cheap: bool = False,
    ) -> M:
        assert self._call.key
        name = f"{self._call.step}/turn/{self._number}{suffix}"
        return await self._run.journal.step(
            kind, name, self._call.key.input_hash, shape, work, is_cheap=is_cheap
        )

    def _announce(self, call: ToolCall) -> None:
        emit(
            ToolStarted(
                role=self._call.contract.role,
                step=self._call.step,
                turn=self._number,
                tool=one_line(call.name, 80),
                detail=one_line(call.arguments[:400], 200),
            )
        )

    def _with_all_vendors(self, link: Link) -> Link:
        return replace(link, vendors=link.vendors | self._vendors)

    def _unfinished(self, cause: str) -> UnfinishedWorkError:
        return UnfinishedWorkError(
            f"the {self._call.contract.role} did not finish: it {cause}",
            author=self._with_all_vendors(self._last_link),
            changes=dict(self._toolbox.copy.changes),
            best=self._toolbox.best,
        )
