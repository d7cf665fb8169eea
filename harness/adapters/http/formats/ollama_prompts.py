"""The prompt of another program's request, rewritten for Ollama's own route so that Ollama can count it.

This follows Ollama's own conversions. The count is then right, and the real request finds its prompt cached.
"""

from harness.adapters.http.exchange import Document, dig, objects_at, parse_json, text_at
from harness.adapters.http.formats.anthropic_messages import MESSAGES
from harness.adapters.http.formats.base import ApiFormat, tools_in
from harness.adapters.http.formats.chat_completions import CHAT
from harness.adapters.http.formats.ollama_chat import not_taken, thinking
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.errors import UnavailableError


def prompt_in(api_format: ApiFormat, body: Document) -> Document:
    """Raises `UnavailableError` for a part of the prompt that Ollama would leave out."""
    convert = {CHAT: _from_chat, RESPONSES: _from_responses, MESSAGES: _from_messages}[api_format]
    return {"model": body["model"], **convert(body)}


def _from_chat(body: Document) -> Document:
    messages: list[Document] = []
    names: dict[str, str] = {}
    for given in objects_at(body, "messages"):
        role = text_at(given, "role")
        call_id = text_at(given, "tool_call_id")
        apart = [_message(role, [part]) for part in objects_at(given, "content")]  # as Ollama keeps them
        messages += apart or [_message(role, given.get("content"))]
        calls = objects_at(given, "tool_calls")
        names |= {text_at(call, "id"): text_at(call, "function", "name") for call in calls}
        messages[-1] |= {
            "thinking": text_at(given, "reasoning"),
            "tool_calls": [_call(text_at(call, "id"), call.get("function")) for call in calls],
        }
        if role == "tool":
            name = text_at(given, "name") or names.get(call_id, "")
            messages[-1] |= {"tool_call_id": call_id, "tool_name": name}
    effort = text_at(body, "reasoning", "effort") or text_at(body, "reasoning_effort")
    return {"messages": messages, "tools": tools_in(body), **thinking(effort)}


def _from_responses(body: Document) -> Document:
    for field in ("previous_response_id", "conversation"):
        if body.get(field):
            raise UnavailableError(f"Ollama ignores {field}: send the earlier turns in input")
    fields = (("system", "instructions"), ("user", "input"))
    messages = [_message(role, body[field]) for role, field in fields if text_at(body, field)]
    thought = ""
    for item in objects_at(body, "input"):
        kind = text_at(item, "type") or "message"
        call_id = text_at(item, "call_id")
        if kind == "reasoning":
            thought = text_at(item, "encrypted_content")
        elif kind == "message":
            messages.append(_message(text_at(item, "role"), item.get("content")))
        elif kind == "function_call_output":
            messages.append(_message("tool", item.get("output")) | {"tool_call_id": call_id})
        elif kind == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(_message("assistant", ""))
            messages[-1].setdefault("tool_calls", []).append(_call(call_id, item))
        if thought and kind in ("message", "function_call") and messages[-1]["role"] == "assistant":
            messages[-1]["thinking"] = thought
            thought = ""
    if thought:
        messages.append(_message("assistant", "") | {"thinking": thought})
    members = [member for tool in tools_in(body) for member in tools_in(tool) or [tool]]  # of namespaces
    tools = [_tool(member, "parameters") for member in members]
    return {"messages": messages, "tools": tools, **thinking(text_at(body, "reasoning", "effort"))}


def _from_messages(body: Document) -> Document:
    messages = [_message("system", body["system"])] if body.get("system") else []
    for given in objects_at(body, "messages"):
        message = _message(text_at(given, "role"), given.get("content"))
        for block in objects_at(given, "content"):
            kind = block.get("type")
            if kind in ("tool_result", "web_search_tool_result"):
                result = _message("tool", block.get("content"))
                messages.append(result | {"tool_call_id": text_at(block, "tool_use_id")})
            elif kind in ("tool_use", "server_tool_use"):
                function = {"name": block.get("name"), "arguments": block.get("input")}
                message.setdefault("tool_calls", []).append(_call(text_at(block, "id"), function))
            elif kind == "thinking":
                message["thinking"] = text_at(block, "thinking")
        if any(value for field, value in message.items() if field != "role"):
            messages.append(message)
    switch = {"enabled": True, "disabled": False}.get(text_at(body, "thinking", "type"))
    think = thinking(text_at(body, "output_config", "effort")) if switch is None else {"think": switch}
    return {"messages": messages, "tools": [_tool(tool, "input_schema") for tool in tools_in(body)], **think}


def _message(role: str, content: object) -> Document:
    """`content` is text, or a list of parts in any of the three formats."""
    text = text_at(content)
    images = []
    for part in objects_at(content):
        if part.get("type") in ("document", "search_result"):
            raise not_taken(f"a {part['type']} block")
        text += text_at(part, "text")
        url = text_at(part, "image_url", "url") or text_at(part, "image_url")
        inline = text_at(part, "source", "data") or text_at(part, "input_audio", "data")
        if data := inline or url.partition(";base64,")[2]:
            images.append(data)
    return {"role": role, "content": text, "images": images}


def _call(call_id: str, function: object) -> Document:
    if isinstance(arguments := dig(function, "arguments"), str):
        arguments = parse_json(arguments.encode(errors="replace"), fractions=float)
    arguments = arguments if isinstance(arguments, dict) else {}
    return {"id": call_id, "function": {"name": text_at(function, "name"), "arguments": arguments}}


def _tool(tool: Document, schema_field: str) -> Document:
    function = {"name": text_at(tool, "name"), "description": text_at(tool, "description")}
    return {"type": "function", "function": function | {"parameters": tool.get(schema_field) or {}}}
