"""What every format does alike with the turns of a conversation that has tools.

A turn's `native` is a list of the format's own messages or items. It goes back as it came, except where the
provider would refuse its own words: a call gets an id if it has none of its own, arguments that do not parse
become `{}`, and a reply that has nothing left in it gets a note for its text.
"""

import json
from collections.abc import Iterable, Sequence
from secrets import token_hex

from harness.adapters.documents import Document, parse_json
from harness.adapters.messages import AssistantTurn, ModelReply, ToolCall, ToolSpec
from harness.errors import EmptyReplyError

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

# Well under what the journal's parser reads, with the turn's own levels around it.
_MAX_ARGUMENT_NESTING = 100
# Mistral takes ids of this length only.
_ID_LENGTH = 9


def function_of(tool: ToolSpec, schema_field: str = "parameters") -> Document:
    """Describe a tool. The formats differ in what they call its schema."""
    return {"name": tool.name, "description": tool.description, schema_field: tool.parameters}


def note_for(*, truncated: bool, has_malformed_call: bool = False) -> str:
    """The text to send back for a reply with no text and no calls, since servers refuse an empty message."""
    if has_malformed_call:
        return "[a malformed tool call, which was not run]"
    return "[cut off at the output limit]" if truncated else "[no reply]"


def read_calls(calls: Iterable[tuple[str | None, str | None, object]]) -> list[ToolCall]:
    """Make a reply's calls from each one's id, name and arguments, which may be JSON text or its value."""
    by_id: dict[str, ToolCall] = {}
    for call_id, name, arguments in calls:
        if not call_id or call_id in by_id:
            call_id = token_hex(_ID_LENGTH)[:_ID_LENGTH]
        by_id[call_id] = ToolCall(call_id, name or "unnamed", _as_text(arguments))
    return list(by_id.values())


def arguments_object(call: ToolCall) -> Document:
    """The arguments to send back in a format that takes an object."""
    return _parse_arguments(call) or {}


def arguments_text(call: ToolCall) -> str:
    """The arguments to send back in a format that takes JSON text."""
    return "{}" if _parse_arguments(call) is None else call.arguments


def turn_reply(
    text: str,
    calls: Sequence[ToolCall],
    native: list[Document],
    *,
    truncated: bool,
    has_malformed_call: bool = False,
    may_be_empty: bool = False,
    upstream: str | None = None,
) -> ModelReply:
    """Make the reply to a request with tools, or raise if the model wrote nothing."""
    if not (calls or text.strip() or truncated or has_malformed_call or may_be_empty):
        raise EmptyReplyError("the reply is empty, or is not in this API's format")
    turn = AssistantTurn(calls=calls, native=native, has_malformed_call=has_malformed_call, upstream=upstream)
    return ModelReply(text, truncated=truncated, turn=turn)


def _as_text(arguments: object) -> str:
    if arguments is None:
        return "{}"
    if isinstance(arguments, str):
        return arguments if arguments.strip() else "{}"
    return json.dumps(arguments, ensure_ascii=False, default=float)


def _parse_arguments(call: ToolCall) -> Document | None:
    text = call.arguments.encode(errors="replace")
    arguments = parse_json(text, fractions=float, max_nesting=_MAX_ARGUMENT_NESTING)
    if not isinstance(arguments, dict):
        return None
    try:
        # Python reads NaN and half a surrogate pair, which a server's parser does not.
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return None
    return arguments
