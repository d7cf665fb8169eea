"""Rewriting the prompt of another program's request in Ollama's chat format, so that Ollama can count it.

This follows Ollama's own conversions. The count is then right, and the real request finds its prompt cached.
"""

from harness.adapters.documents import Document, dig, objects_at, parse_json, text_at
from harness.adapters.http.formats.anthropic_messages import MESSAGES
from harness.adapters.http.formats.base import ApiFormat
from harness.adapters.http.formats.capping import tools_in
from harness.adapters.http.formats.chat_completions import CHAT
from harness.adapters.http.formats.ollama_chat.request import think_field, unsupported_error
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.errors import UnavailableError
from harness.text import clean_text


def convert_prompt(api_format: ApiFormat, body: Document) -> Document:
    """Return the model, messages, tools and effort of a request, in Ollama's format.

    Raises `UnavailableError` for a part of the prompt that Ollama would leave out.
    """
    converters = {CHAT: _from_chat, RESPONSES: _from_responses, MESSAGES: _from_anthropic}
    return {"model": body["model"], **converters[api_format](body)}


def _from_chat(body: Document) -> Document:
    messages: list[Document] = []
    tool_names: dict[str, str] = {}
    for source in objects_at(body, "messages"):
        role = text_at(source, "role")
        if parts := objects_at(source, "content"):
            messages += [_message(role, [part]) for part in parts]  # Ollama makes a message of each part
        else:
            messages.append(_message(role, source.get("content")))
        last = messages[-1]
        last["thinking"] = text_at(source, "reasoning")
        last["tool_calls"] = []
        for call in objects_at(source, "tool_calls"):
            tool_names[text_at(call, "id")] = text_at(call, "function", "name")
            last["tool_calls"].append(_tool_call(text_at(call, "id"), call.get("function")))
        if role == "tool":
            call_id = text_at(source, "tool_call_id")
            last["tool_call_id"] = call_id
            last["tool_name"] = text_at(source, "name") or tool_names.get(call_id, "")
    effort = text_at(body, "reasoning", "effort") or text_at(body, "reasoning_effort")
    return {"messages": messages, "tools": tools_in(body), **think_field(effort)}


def _from_responses(body: Document) -> Document:
    for field in ("previous_response_id", "conversation"):
        if body.get(field):
            raise UnavailableError(f"Ollama ignores {field}: send the earlier turns in input")
    messages = []
    if instructions := text_at(body, "instructions"):
        messages.append(_message("system", instructions))
    if input_text := text_at(body, "input"):
        messages.append(_message("user", input_text))
    messages += _from_responses_items(objects_at(body, "input"))
    tools = []
    for tool in tools_in(body):
        members = tools_in(tool) or [tool]  # a namespace holds several tools
        tools += [_tool(member, schema_field="parameters") for member in members]
    return {"messages": messages, "tools": tools, **think_field(text_at(body, "reasoning", "effort"))}


def _from_responses_items(items: list[Document]) -> list[Document]:
    """Turn input items into messages. Reasoning joins the assistant's next message."""
    messages: list[Document] = []
    reasoning = ""
    for item in items:
        kind = text_at(item, "type") or "message"
        call_id = text_at(item, "call_id")
        if kind == "reasoning":
            reasoning = text_at(item, "encrypted_content")
        elif kind == "message":
            messages.append(_message(text_at(item, "role"), item.get("content")))
        elif kind == "function_call_output":
            messages.append(_tool_result(call_id, item.get("output")))
        elif kind == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(_message("assistant", ""))
            messages[-1].setdefault("tool_calls", []).append(_tool_call(call_id, item))
        if reasoning and kind in ("message", "function_call") and messages[-1]["role"] == "assistant":
            messages[-1]["thinking"] = reasoning
            reasoning = ""
    if reasoning:
        messages.append(_message("assistant", "") | {"thinking": reasoning})
    return messages


def _from_anthropic(body: Document) -> Document:
    messages = []
    if body.get("system"):
        messages.append(_message("system", body["system"]))
    for source in objects_at(body, "messages"):
        messages += _from_anthropic_message(source)
    tools = [_tool(tool, schema_field="input_schema") for tool in tools_in(body)]
    thinking_type = text_at(body, "thinking", "type")
    if thinking_type in ("enabled", "disabled"):
        think = {"think": thinking_type == "enabled"}
    else:
        think = think_field(text_at(body, "output_config", "effort"))
    return {"messages": messages, "tools": tools, **think}


def _from_anthropic_message(source: Document) -> list[Document]:
    """Turn one message into a message for each tool result, then one for the rest if there is any."""
    messages = []
    rest = _message(text_at(source, "role"), source.get("content"))
    for block in objects_at(source, "content"):
        kind = block.get("type")
        if kind in ("tool_result", "web_search_tool_result"):
            messages.append(_tool_result(text_at(block, "tool_use_id"), block.get("content")))
        elif kind in ("tool_use", "server_tool_use"):
            function = {"name": block.get("name"), "arguments": block.get("input")}
            rest.setdefault("tool_calls", []).append(_tool_call(text_at(block, "id"), function))
        elif kind == "thinking":
            rest["thinking"] = text_at(block, "thinking")
    if any(value for field, value in rest.items() if field != "role"):
        messages.append(rest)
    return messages


def _message(role: str, content: object) -> Document:
    """Write a message whose `content` is text, or a list of parts in any of the three formats."""
    text = content if isinstance(content, str) else ""
    images = []
    for part in objects_at(content):
        if part.get("type") in ("document", "search_result"):
            raise unsupported_error(f"a {part['type']} block")
        text += text_at(part, "text")
        if data := _base64_in(part):
            images.append(data)
    return {"role": role, "content": text, "images": images}


def _base64_in(part: Document) -> str:
    inline = text_at(part, "source", "data") or text_at(part, "input_audio", "data")
    url = text_at(part, "image_url", "url") or text_at(part, "image_url")
    return inline or url.partition(";base64,")[2]


def _tool_result(call_id: str, content: object) -> Document:
    return _message("tool", content) | {"tool_call_id": call_id}


def _tool_call(call_id: str, function: object) -> Document:
    arguments = dig(function, "arguments")
    if isinstance(arguments, str):
        arguments = parse_json(clean_text(arguments).encode(), fractions=float)
    if not isinstance(arguments, dict):
        arguments = {}
    return {"id": call_id, "function": {"name": text_at(function, "name"), "arguments": arguments}}


def _tool(tool: Document, *, schema_field: str) -> Document:
    function = {
        "name": text_at(tool, "name"),
        "description": text_at(tool, "description"),
        "parameters": tool.get(schema_field) or {},
    }
    return {"type": "function", "function": function}
