"""How a stand-in gives its answer when it is offered tools.

Most calls take one turn. Now and then a stand-in also reads, runs and evaluates, so that a rehearsal tries
every tool on the user's task without taking much longer.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.contracts.envelopes.base import Edit, Envelope
from harness.contracts.envelopes.research import Attack, Proposal
from harness.research.prompts import labels
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.rehearsal.core_roles import as_argument
from harness.research.rehearsal.optional_roles import hunks_as_edits
from harness.research.rehearsal.stand_ins import StandIn

_CALLS_FOR_EACH_THOROUGH_ONE = 16
_FILES_TO_READ = 3
_LOOK_AT_HISTORY = 'head -n 20 "$HARNESS_HISTORY/index.md"'


class Call(NamedTuple):
    """One use of a tool."""

    name: str
    arguments: dict[str, object]


class Turn(NamedTuple):
    """One reply of a stand-in."""

    text: str
    calls: Sequence[Call]


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """What a stand-in has been told and has done so far in one call."""

    brief: str
    tools: Sequence[str]
    used_tools: Sequence[str]
    results: Sequence[str]
    last_text: str


class TurnTaker:
    """Turns the stand-ins' answers into tool calls. Call it from one thread only."""

    def __init__(self) -> None:
        self._answers: Counter[str] = Counter()

    def take(self, stand_in: StandIn, conversation: Conversation) -> Turn:
        if "edit" in conversation.used_tools:
            return _conclude_edits(conversation)
        brief = BriefReader("\n".join([conversation.brief, *conversation.results]))
        can_edit = "edit" in conversation.tools
        if can_edit and not conversation.used_tools and (paths := brief.named_files()):
            return Turn("", [Call("read", {"path": path}) for path in paths[:_FILES_TO_READ]])

        answer = stand_in.answer(brief)
        is_thorough = self._answers[stand_in.model] % _CALLS_FOR_EACH_THOROUGH_ONE == 0
        is_thorough = is_thorough and {"read", "run", "evaluate"} <= set(conversation.tools)
        self._answers[stand_in.model] += 1
        if can_edit and isinstance(answer, Proposal) and answer.edits:
            edits = [Call("edit", edit.model_dump()) for edit in (*_undo_first_try(brief), *answer.edits)]
            if not is_thorough:
                return Turn(answer.why, [*edits, _finish(answer.model_copy(update={"edits": []}))])
            looks = [Call("read", {"path": answer.edits[0].path}), Call("run", {"command": _LOOK_AT_HISTORY})]
            return Turn(answer.why, [*looks, *edits, Call("evaluate", {})])
        if is_thorough and isinstance(answer, Attack) and answer.cases and not conversation.used_tools:
            return Turn(answer.why, [Call("evaluate", {"cases": answer.cases[:1]})])
        return Turn("", [_finish(answer)])


def _conclude_edits(conversation: Conversation) -> Turn:
    """Propose what is in the copy, with the reason given in the last turn, unless an edit failed."""
    results = zip(conversation.used_tools, conversation.results, strict=False)
    if any(tool in ("edit", "finish") and result.startswith("Error") for tool, result in results):
        why = "The change could not be made."
        return Turn("", [_finish(Proposal(decision="abstain", why=why, evidence=as_argument(why)))])
    why = conversation.last_text
    evidence = [item.model_dump() for item in as_argument(why)]
    return Turn("", [Call("finish", {"decision": "propose", "why": why, "evidence": evidence})])


def _undo_first_try(brief: BriefReader) -> list[Edit]:
    """A repair begins from the failed change, and a stand-in's answer is for the program without it."""
    edits = hunks_as_edits(brief.blocks.get(labels.FIRST_TRY, ""))
    return [Edit(path=edit.path, old=edit.new, new=edit.old) for edit in edits]


def _finish(answer: Envelope) -> Call:
    return Call("finish", answer.model_dump(mode="json", exclude_defaults=True))
