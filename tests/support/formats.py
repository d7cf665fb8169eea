"""Writing a scripted reply in each of the four API formats, and reading requests in any of them.

Each writer takes a `Turn`, and returns the whole reply and the same reply as a list of events.
"""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    """A call of one of the client's tools. Arguments that are a string make it a free-form tool."""

    name: str
    arguments: dict | str
    namespace: str | None = None


@dataclass(frozen=True)
class Turn:
    """One reply of the scripted model, in no particular format."""

    number: int
    model: str
    content: str | Tool | None
    finish: str
    """The finish reason, in the words of Chat Completions."""
    tokens: tuple[int, int] | None
    cost: float | None

    @property
    def tool(self):
        return self.content if isinstance(self.content, Tool) else None

    def usage(self, *names):
        """The input, output and total tokens, under as many names as are given."""
        counts = (*self.tokens, sum(self.tokens)) if self.tokens else ()
        return dict(zip(names, counts, strict=False))


def chat(turn):
    message = {"role": "assistant", "content": turn.content}
    finish = turn.finish
    if tool := turn.tool:
        function = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
        call = {"index": 0, "id": f"c{turn.number}", "type": "function", "function": function}
        message = message | {"content": None, "tool_calls": [call]}
        finish = "tool_calls"
    usage = turn.usage("prompt_tokens", "completion_tokens")
    if turn.cost is not None:
        usage["cost"] = turn.cost
    head = {"id": f"gen-{turn.number}", "model": turn.model}
    steps = [{"delta": message}, {"delta": {}, "finish_reason": finish}]
    events = [head | {"choices": [{"index": 0, **step}]} for step in steps]
    whole = head | {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return whole, [*events, head | {"choices": [], "usage": usage}, "[DONE]"]


def messages(turn):
    if tool := turn.tool:
        empty_block = {"type": "tool_use", "id": f"toolu_{turn.number}", "name": tool.name, "input": {}}
        block = empty_block | {"input": tool.arguments}
        stop = "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(tool.arguments)}
    else:
        empty_block = {"type": "text", "text": ""}
        stop = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}[turn.finish]
        block = empty_block | {"text": turn.content}
        delta = {"type": "text_delta", "text": turn.content}
    usage = turn.usage("input_tokens", "output_tokens")
    head = {"type": "message", "id": f"msg_{turn.number}", "role": "assistant", "model": turn.model}
    usage_at_start = usage | {"output_tokens": 1}
    return head | {"content": [block], "stop_reason": stop, "usage": usage}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage_at_start}},
        {"type": "content_block_start", "index": 0, "content_block": empty_block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(turn):
    item = {"id": f"item_{turn.number}", "status": "completed"}
    if tool := turn.tool:
        item |= {"name": tool.name, "namespace": tool.namespace, "call_id": f"c{turn.number}"}
        if isinstance(tool.arguments, str):
            item |= {"type": "custom_tool_call", "input": tool.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(tool.arguments)}
    else:
        item |= {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": turn.content}]
    why_incomplete = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(turn.finish)
    status = "incomplete" if why_incomplete else "completed"
    head = {"id": f"resp_{turn.number}", "model": turn.model}
    usage = turn.usage("input_tokens", "output_tokens", "total_tokens") or None
    whole = head | {"status": status, "output": [item], "usage": usage}
    if why_incomplete:
        whole["incomplete_details"] = {"reason": why_incomplete}
    return whole, [
        {"type": "response.created", "response": head},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{status}", "response": whole},
    ]


def generate(turn):
    def chunk(part, **ending):
        candidate = {"content": {"role": "model", "parts": [part]}, **ending}
        return {"responseId": f"r{turn.number}", "modelVersion": turn.model, "candidates": [candidate]}

    tool = turn.tool
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[turn.finish]
    part = {"functionCall": {"name": tool.name, "args": tool.arguments}} if tool else {"text": turn.content}
    usage = {"usageMetadata": turn.usage("promptTokenCount", "candidatesTokenCount", "totalTokenCount")}
    last = chunk({"text": ""}, finishReason=finish) | usage
    return chunk(part, finishReason=finish) | usage, [chunk(part), last]


def wire_at(path):
    """Return the writer for the format that is served at this path, or None."""
    endings = {"/completions": chat, "/messages": messages, "/responses": responses, "Content": generate}
    return next((api_format for ending, api_format in endings.items() if path.endswith(ending)), None)


def as_sent(event):
    """Encode one server-sent event."""
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def output_limit(request):
    """Return a request's output limit, or None if it sets none."""
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    limits = [*map(request.get, names), request.get("generationConfig", {}).get("maxOutputTokens")]
    return next(filter(None, limits), None)


def prompt_of(request, key="text"):
    """Return all the text that a request shows the model, but for its tools."""
    if isinstance(request, dict):
        return "".join(prompt_of(value, name) for name, value in request.items() if name != "tools")
    if isinstance(request, list):
        return "".join(prompt_of(item, key) for item in request)
    is_text = isinstance(request, str) and key in ("content", "input", "output", "system", "text", "error")
    return request if is_text else ""
