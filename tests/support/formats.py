"""Writing a scripted reply in each of the API formats, and reading requests in any of them.

Each writer takes a `Turn`, and returns the whole reply and the same reply as a list of events.
"""

import json
from dataclasses import dataclass

THOUGHT = "Let me see."
_TEXT_FIELDS = ("content", "input", "instructions", "output", "system", "text", "error")


@dataclass(frozen=True)
class Tool:
    """A call of one of the client's tools. Arguments that are a string make it a free-form tool.

    Arguments that are bytes are sent as they are, so they can be JSON that is broken or cut off.
    """

    name: str
    arguments: dict | str | bytes
    namespace: str | None = None

    @property
    def json(self):
        return self.arguments.decode() if isinstance(self.arguments, bytes) else json.dumps(self.arguments)

    @property
    def object(self):
        """The arguments in a format that has no way to send broken ones."""
        return {} if isinstance(self.arguments, bytes) else self.arguments


def steps_of(content):
    """Return the text and the calls of a scripted reply as a list, or None if it calls no tool."""
    steps = content if isinstance(content, list) else [content]
    return steps if any(isinstance(step, Tool) for step in steps) else None


@dataclass(frozen=True)
class Turn:
    """One reply of the scripted model, in no particular format."""

    number: int
    model: str
    content: str | Tool | list[str | Tool] | None
    finish: str
    """The finish reason, in the words of Chat Completions."""
    tokens: tuple[int, int] | None
    cost: float | None
    signature: str | None = None
    """Set if the reply has signed reasoning."""
    upstream: str | None = None

    @property
    def tools(self):
        return [step for step in steps_of(self.content) or () if isinstance(step, Tool)]

    @property
    def text(self):
        if steps := steps_of(self.content):
            return "".join(step for step in steps if isinstance(step, str)) or None
        return self.content

    def calls(self, prefix):
        """Each tool, after the id of its call."""
        return [(f"{prefix}{self.number}_{index}", tool) for index, tool in enumerate(self.tools)]

    def usage(self, *names):
        """The input, output and total tokens, under as many names as are given."""
        counts = (*self.tokens, sum(self.tokens)) if self.tokens else ()
        return dict(zip(names, counts, strict=False))


def chat(turn):
    message = {"role": "assistant", "content": turn.text}
    deltas = [dict(message)]
    if turn.signature:
        thought = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
        message["reasoning_details"] = [thought | {"text": THOUGHT, "signature": turn.signature}]
        pieces = [{"text": THOUGHT}, {"signature": turn.signature}]
        deltas += [{"reasoning_details": [thought | piece]} for piece in pieces]
    for index, (call_id, tool) in enumerate(turn.calls("c")):
        call = {"id": call_id, "type": "function", "function": {"name": tool.name, "arguments": tool.json}}
        message.setdefault("tool_calls", []).append(call)
        pieces = [call | {"function": {"name": tool.name, "arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(tool.json)]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    finish = "tool_calls" if turn.tools and turn.finish == "stop" else turn.finish
    usage = turn.usage("prompt_tokens", "completion_tokens")
    if turn.cost is not None:
        usage["cost"] = turn.cost
    head = {"id": f"gen-{turn.number}", "model": turn.model}
    if turn.upstream:
        head["provider"] = turn.upstream
    steps = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    events = [head | {"choices": [{"index": 0, **step}]} for step in steps]
    whole = head | {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return whole, [*events, head | {"choices": [], "usage": usage}, "[DONE]"]


def messages(turn):
    blocks = []  # each as it starts, as it ends, and the deltas between
    if turn.signature:
        start = {"type": "thinking", "thinking": "", "signature": ""}
        delta = {"type": "signature_delta", "signature": turn.signature}
        blocks.append((start, start | {"signature": turn.signature}, [delta]))
    if turn.text or not turn.tools:
        start = {"type": "text", "text": ""}
        blocks.append((start, start | {"text": turn.text}, [{"type": "text_delta", "text": turn.text}]))
    for call_id, tool in turn.calls("toolu_"):
        start = {"type": "tool_use", "id": call_id, "name": tool.name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(tool.json)]
        blocks.append((start, start | {"input": tool.object}, deltas))
    stops = {
        "stop": "tool_use" if turn.tools else "end_turn",
        "length": "max_tokens",
        "content_filter": "refusal",
    }
    stop = stops[turn.finish]
    usage = turn.usage("input_tokens", "output_tokens")
    head = {"type": "message", "id": f"msg_{turn.number}", "role": "assistant", "model": turn.model}
    usage_at_start = usage | {"output_tokens": 1}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage_at_start}}]
    for index, (start, _, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage})
    whole = head | {"content": [block for _, block, _ in blocks], "stop_reason": stop, "usage": usage}
    return whole, [*events, {"type": "message_stop"}]


def responses(turn):
    items = []
    if turn.signature:
        items.append({"type": "reasoning", "summary": [], "encrypted_content": turn.signature})
    if turn.text or not turn.tools:
        content = [{"type": "output_text", "text": turn.text}]
        items.append({"type": "message", "status": "completed", "role": "assistant", "content": content})
    for call_id, tool in turn.calls("c"):
        item = {"status": "completed", "name": tool.name, "namespace": tool.namespace, "call_id": call_id}
        if isinstance(tool.arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": tool.arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": tool.json})
    items = [{"id": f"item_{turn.number}_{index}", **item} for index, item in enumerate(items)]
    why_incomplete = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(turn.finish)
    status = "incomplete" if why_incomplete else "completed"
    head = {"id": f"resp_{turn.number}", "model": turn.model}
    usage = turn.usage("input_tokens", "output_tokens", "total_tokens") or None
    whole = head | {"status": status, "output": items, "usage": usage}
    if why_incomplete:
        whole["incomplete_details"] = {"reason": why_incomplete}
    return whole, [
        {"type": "response.created", "response": head},
        *({"type": "response.output_item.done", "output_index": n, "item": it} for n, it in enumerate(items)),
        {"type": f"response.{status}", "response": whole},
    ]


def generate(turn):
    def chunk(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, **ending}
        return {"responseId": f"r{turn.number}", "modelVersion": turn.model, "candidates": [candidate]}

    finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[turn.finish]
    parts = [{"text": turn.text}] if turn.text or not turn.tools else []
    parts += [{"functionCall": {"name": tool.name, "args": tool.object}} for tool in turn.tools]
    if turn.signature:
        parts[-len(turn.tools)]["thoughtSignature"] = turn.signature
    usage = {"usageMetadata": turn.usage("promptTokenCount", "candidatesTokenCount", "totalTokenCount")}
    last = chunk([{"text": ""}], finishReason=finish) | usage
    return chunk(parts, finishReason=finish) | usage, [chunk(parts), last]


def ollama_chat(turn):
    """Ollama's own route, which only the scripted Ollama serves."""
    message = {"role": "assistant", "content": turn.text or ""}
    if turn.signature:
        message["thinking"] = turn.signature
    if turn.tools:
        message["tool_calls"] = [{"function": {"name": it.name, "arguments": it.object}} for it in turn.tools]
    ending = {"model": turn.model, "done": True, "done_reason": turn.finish}
    ending |= turn.usage("prompt_eval_count", "eval_count")
    return ending | {"message": message}, [{"message": message, "done": False}, ending]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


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


def tool_results(request):
    """Return the text of each tool result in a request of any format, oldest first."""
    if isinstance(request, list):
        return [text for item in request for text in tool_results(item)]
    if not isinstance(request, dict):
        return []
    is_result = request.get("role") == "tool" or request.get("type") in (
        "tool_result",
        "function_call_output",
    )
    if is_result or "functionResponse" in request:
        return [prompt_of(request)]
    return tool_results([value for name, value in request.items() if name != "tools"])


def prompt_of(request, key="text"):
    """Return all the text that a request shows the model, but for its tools."""
    if isinstance(request, dict):
        return "".join(prompt_of(value, name) for name, value in request.items() if name != "tools")
    if isinstance(request, list):
        return "".join(prompt_of(item, key) for item in request)
    return request if isinstance(request, str) and key in _TEXT_FIELDS else ""
