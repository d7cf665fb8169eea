"""The live check of a link with tools: the model calls one, is sent its result, and finishes."""

import secrets
from dataclasses import replace
from typing import Any, cast

from harness.adapters.links import Link
from harness.adapters.messages import ModelReply, ModelRequest, PastTurn, ToolResult
from harness.agent.finish import FINISH, finish_spec
from harness.agent.tools import spec_of, tools_of
from harness.contracts.envelopes.base import Envelope
from harness.errors import MalformedError
from harness.routing.call import CallState

_RESULT = "There is nothing more to see. Call finish now."


def first_turn(call: CallState[Any], link: Link) -> ModelRequest:
    """The role's request, with its own tools in the place of a schema."""
    names = tools_of(call.contract, call.route)
    tools = [*map(spec_of, names), finish_spec(cast(type, call.contract.envelope), "edit" in names)]
    return replace(call.request_for(link), schema=None, tools=tools, session_id=secrets.token_hex(16))


def second_turn(first: ModelRequest, reply: ModelReply) -> ModelRequest:
    """Answer each of a reply's tool calls, and run none. Raises `MalformedError` if it has none."""
    if not reply.turn or not reply.turn.calls:
        raise MalformedError("it was asked to call a tool, and did not")
    results = [ToolResult(tool_call, _RESULT) for tool_call in reply.turn.calls]
    return replace(first, turns=[PastTurn(reply.turn, results)])


def check_answer(call: CallState[Any], link: Link, reply: ModelReply) -> bool:
    """Say whether the second reply ends the call. Raises `MalformedError` if its answer is not valid."""
    calls = reply.turn.calls if reply.turn else ()
    arguments = next((tool_call.arguments for tool_call in calls if tool_call.name == FINISH), None)
    if calls and arguments is None:
        return False
    if issubclass(call.contract.envelope, Envelope):
        call.read(link, reply if arguments is None else replace(reply, text=arguments))
    return True
