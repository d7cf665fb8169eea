"""The scripted model of the `tools` part. It reads one file in each turn, and answers in the last."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

READER = "dune/reader"
INPUT_USD = 3e-6
CACHE_WRITE_USD = 3.75e-6
OUTPUT_USD = 15e-6
PRICING = {
    "prompt": f"{INPUT_USD:.8f}",
    "input_cache_write": f"{CACHE_WRITE_USD:.8f}",
    "completion": f"{OUTPUT_USD:.8f}",
}

_THOUGHT = "That file does not explain the change. I will read the next one, and see how it is called."
_SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # how mini-swe-agent ends
_ANSWER = {
    "decision": "approve",
    "why": "It follows.",
    "evidence": [{"kind": "argument", "ref": "", "text": "It follows."}],
}
_LEAST_RESULT_CHARACTERS = 2000

Json = dict[str, Any]


@dataclass
class Script:
    turns: int
    count_tokens: Callable[[str], int] = lambda text: len(text) // 4
    requests: int = 0
    bytes_sent: int = 0

    def reply_to(self, asked: Json, size: int) -> tuple[Json, Json]:
        """Give the next message, and its usage."""
        self.requests += 1
        self.bytes_sent += size
        results = [_text_of(message) for message in asked["messages"] if message["role"] == "tool"]
        if any(len(result) < _LEAST_RESULT_CHARACTERS for result in results):
            raise ValueError("a tool did not show its file")
        tools = {tool["function"]["name"] for tool in asked["tools"]}
        name, arguments = self._call(tools, len(results))
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{self.requests:024}", "type": "function", "function": function}
        message = {"role": "assistant", "content": _THOUGHT, "tool_calls": [call]}

        prompt = json.dumps(asked["tools"]) + "".join(map(_in_template, asked["messages"]))
        read = self.count_tokens(prompt)
        written = self.count_tokens(_in_template(message))
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return message, usage | {"cost": round(read * INPUT_USD + written * OUTPUT_USD, 9)}

    def _call(self, tools: set[str], number: int) -> tuple[str, object]:
        """mini-swe-agent has only a shell, so it is told the same in its own terms."""
        if number < self.turns - 1:
            path = f"{number}.py"
            return ("read", {"path": path}) if "read" in tools else ("bash", {"command": f"cat {path}"})
        return ("finish", _ANSWER) if "finish" in tools else ("bash", {"command": _SUBMIT})


def _text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _in_template(message: Json) -> str:
    """A message as a ChatML template writes it."""
    calls = (
        f"<tool_call>{json.dumps(call['function'])}</tool_call>" for call in message.get("tool_calls") or ()
    )
    return f"<|im_start|>{message['role']}\n{_text_of(message)}{''.join(calls)}<|im_end|>\n"
