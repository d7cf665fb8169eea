"""The words in a stored request or reply, whichever API it was for.

This is only for showing. Unlike the adapters' readers it takes whatever it can find, and refuses nothing:
a reply that was cut off or malformed is the one that the user most wants to read.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.text import clean_text

_Object = dict[str, Any]

_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_CONVERSATION_KEYS = ("messages", "input", "contents", "prompt")
_TEXT_KEYS = ("text", "content", "parts")


@dataclass(kw_only=True)
class ToolUse:
    """One of a model's tool calls, with its result."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    result: str | None = None
    """None if it was not run, or if the ledger does not have its result."""
    is_error: bool = False


@dataclass(kw_only=True)
class Reply:
    """What a model wrote in answer to one request."""

    text: str = ""
    reasoning: str = ""
    tools: list[ToolUse] = field(default_factory=list)


@dataclass(kw_only=True)
class Prompt:
    """What a request told a model."""

    system: str = ""
    user: str = ""
    """All that the user's side wrote, but for the results of tools."""
    results: list[ToolUse] = field(default_factory=list)


def read_prompt(request: str) -> Prompt:
    """Read a request. One with no messages, such as an agent CLI's plain prompt, is all the user's text."""
    body = _object(_parse(request))
    conversation = next((body[key] for key in _CONVERSATION_KEYS if key in body), None)
    system = [_text(body.get(key)) for key in _SYSTEM_KEYS]
    user = [_text(conversation)] if isinstance(conversation, str) else []
    results: list[ToolUse] = []
    for message in _objects(conversation):
        results += _results_in(message)
        if message.get("role") in ("system", "developer"):
            system.append(_text(message))
        elif message.get("role") == "user":
            user.append(_text(message))
    if not any(user) and not results:
        user = [request]
    return Prompt(system=_paragraphs(system), user=_paragraphs(user), results=results)


def read_reply(raw: str) -> Reply:
    """Read a reply that came whole, as server-sent events or as JSON lines."""
    whole = _parse(raw)
    if whole is None:
        events = _objects([_parse(line.removeprefix("data:")) for line in raw.split("\n")])
    else:
        events = _objects(whole if isinstance(whole, list) else [whole])

    reply = Reply()
    # The Responses API gives each item as it ends, and may give them all again at the end.
    items = [_object(each.get("item")) for each in events if each.get("type") == "response.output_item.done"]
    for part in items or (part for event in events for part in _parts_of(event)):
        _add_part(reply, part)
    for event in events:
        _add_chat_message(reply, event)
    return reply


def _parts_of(event: _Object) -> list[_Object]:
    """The pieces of a reply in one event of Anthropic's, Google's or the Responses API."""
    candidate = next(iter(_objects(event.get("candidates"))), {})
    return [
        *_objects(event.get("content")),
        *_objects([event.get("content_block"), event.get("delta")]),
        *_objects(_object(candidate.get("content")).get("parts")),
        *_objects(_object(event.get("response", event)).get("output")),
    ]


def _add_part(reply: Reply, part: _Object) -> None:
    call = _object(part.get("functionCall"))
    if call or part.get("type") in ("tool_use", "function_call", "custom_tool_call"):
        call = call or part
        arguments = call.get("arguments") or call.get("input") or call.get("args")
        use = ToolUse(
            id=_text(call.get("call_id") or call.get("id")),
            name=_text(call.get("name")),
            arguments=_as_json_text(arguments),
        )
        reply.tools.append(use)
    elif "partial_json" in part and reply.tools:
        reply.tools[-1].arguments += _text(part["partial_json"])
    elif part.get("thought") or part.get("type") == "reasoning":
        reply.reasoning += _text(part.get("summary")) or _text(part)
    else:
        reply.reasoning += _text(part.get("thinking"))
        reply.text += _text(part) or _text(part.get("refusal"))


def _add_chat_message(reply: Reply, event: _Object) -> None:
    """Add one event of Chat Completions or of Ollama."""
    choice = next(iter(_objects(event.get("choices"))), event)
    message = _object(choice.get("message") or (choice is not event and choice.get("delta")))
    reply.text += _text(message.get("content")) + _text(message.get("refusal"))
    reply.reasoning += _text(
        message.get("reasoning") or message.get("reasoning_content") or message.get("thinking")
    )
    for call in _objects(message.get("tool_calls")):
        function = _object(call.get("function"))
        if function.get("name") or not reply.tools:
            reply.tools.append(ToolUse(id=_text(call.get("id")), name=_text(function.get("name"))))
        index = call.get("index")
        goes_on = not function.get("name") and isinstance(index, int) and 0 <= index < len(reply.tools)
        use = reply.tools[call["index"] if goes_on else -1]
        use.arguments += _as_json_text(function.get("arguments"))


def _results_in(message: _Object) -> Iterator[ToolUse]:
    if message.get("role") == "tool":
        yield ToolUse(id=_text(message.get("tool_call_id")), result=_text(message))
    elif message.get("type") in ("function_call_output", "custom_tool_call_output"):
        yield ToolUse(id=_text(message.get("call_id")), result=_text(message.get("output")))
    for part in _objects(message.get("content") or message.get("parts")):
        if part.get("type") == "tool_result":
            text = _text(part.get("content"))
            yield ToolUse(id=_text(part.get("tool_use_id")), result=text, is_error=bool(part.get("is_error")))
        elif response := _object(part.get("functionResponse")):
            result = response.get("response")
            text = _text(_object(result).get("output")) or _as_json_text(result)
            yield ToolUse(id=_text(response.get("id")), result=text)


def _text(value: object, depth: int = 5) -> str:
    """The text in a string, a message, a part or a list of parts. A tool's result is left out."""
    if isinstance(value, str):
        return clean_text(value)
    if depth and isinstance(value, list):
        return "".join(_text(member, depth - 1) for member in value)
    if depth and isinstance(value, dict) and value.get("type") != "tool_result":
        return "".join(_text(value.get(key), depth - 1) for key in _TEXT_KEYS)
    return ""


def _as_json_text(value: object) -> str:
    if not value:
        return ""
    return clean_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _object(value: object) -> _Object:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[_Object]:
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []
