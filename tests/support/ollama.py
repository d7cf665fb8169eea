"""A scripted Ollama that takes a word for a token, and requests in each format that Ollama serves."""

import json

from tests.support.formats import ollama_chat
from tests.support.gateway import Call
from tests.support.provider import ABSTAIN, Provider, Raw

CONTEXT = 3000


class Ollama(Provider):
    """A scripted Ollama. Its `requests` are those that came by a route on which the real one cuts prompts."""

    def __init__(self):
        super().__init__()
        self.refuses = True
        self.trials = []
        """What was posted to /api/chat."""
        self.pages |= {
            "/": Raw(200, b"Ollama is running"),
            "/api/version": Raw(200, {"version": "0.24.0"}),
            "/api/ps": Raw(200, {"models": [{"name": "m:latest", "context_length": CONTEXT}]}),
            "/v1/models": Raw(200, {"data": [{"id": "m:latest", "owned_by": "library"}]}),
        }
        self.script("m", ABSTAIN)

    def make_old(self):
        """Become a version that cannot be told to refuse a long prompt."""
        self.refuses = False
        self.pages["/api/version"] = Raw(200, {"version": "0.12.5"})

    def look_up(self, path):
        if path != "/api/chat":
            return super().look_up(path)
        request = self.others[-1]
        self.trials.append(request)
        return self.pages.get(path) or self._chat(request)

    def _chat(self, request):
        messages = list(request["messages"])
        if self.refuses and request.get("truncate") is False and _words(messages) > CONTEXT:
            return Raw(400, {"error": "the input length exceeds the context length"})
        early_turns = [message for message in messages[:-1] if message["role"] != "system"]
        while early_turns and _words(messages) > CONTEXT:
            messages.remove(early_turns.pop(0))
        if '"finish"' in json.dumps(request.get("tools")):
            return self._turn(request)
        reply = {"model": "m", "message": {"content": json.dumps(ABSTAIN)}, "done": True, "eval_count": 1}
        return Raw(200, reply | {"done_reason": "stop", "prompt_eval_count": min(_words(messages), CONTEXT)})

    def _turn(self, request):
        """Answer our own request with tools from the script. Only these join `requests` by this route."""
        if isinstance(reply := self.next_reply(request), Raw):
            return reply
        _, events = ollama_chat(self.charge(request, reply, tells_cost=False))
        lines = "".join(f"{json.dumps(event)}\n" for event in events)
        return Raw(200, lines.encode(), {"content-type": "application/x-ndjson"})


def _words(messages):
    return sum(len(message["content"].split()) for message in messages)


def calls(model, *turns):
    """Write a request in each format. The turns alternate between the user and the assistant."""
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    return {
        "chat": Call("openai", "/chat/completions", {"model": model, "messages": messages}),
        "responses": Call("openai", "/responses", {"model": model, "input": messages}),
        "messages": Call("anthropic", "/v1/messages", {"model": model, "messages": messages}),
    }


def calls_with_tools(model, result):
    """Write an agent's second request in each format, after its tool has given `result`."""
    system = "Be brief."
    question = {"role": "user", "content": "Read a."}
    arguments = {"path": "a"}
    tool = {"name": "read", "description": "Reads a file."}
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    function = {"name": "read", "arguments": json.dumps(arguments)}
    chat = {
        "tools": [{"type": "function", "function": tool | {"parameters": schema}}],
        "messages": [
            {"role": "system", "content": system},
            question,
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ],
    }
    responses = {
        "instructions": system,
        "tools": [{"type": "function", **tool, "parameters": schema}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Read a."}]},
            {"type": "function_call", "call_id": "c", **function},
            {"type": "function_call_output", "call_id": "c", "output": result},
        ],
    }
    tool_use = {"type": "tool_use", "id": "c", "name": "read", "input": arguments}
    tool_result = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": result}]}
    messages = {
        "system": [{"type": "text", "text": system}],
        "tools": [tool | {"input_schema": schema}],
        "messages": [
            question,
            {"role": "assistant", "content": [tool_use]},
            {"role": "user", "content": [tool_result]},
        ],
    }
    fields = {"chat": chat, "responses": responses, "messages": messages}
    return {name: call.changed(**fields[name]) for name, call in calls(model).items()}


def vendors_at_ollama(url, key):
    """The variables that lead the built-in openai and anthropic providers to an Ollama at `url`."""
    addresses = {"OPENAI_BASE_URL": url, "ANTHROPIC_BASE_URL": url.removesuffix("/v1")}
    return addresses | {"OPENAI_API_KEY": key, "ANTHROPIC_API_KEY": key}
