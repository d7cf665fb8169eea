"""Moonshot's Kimi Code."""

import json
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from harness.adapters.clis.base import (
    Cli,
    CliInvocation,
    CliOutput,
    GatewayAddress,
    Launch,
    Login,
    as_toml,
    last_of,
)
from harness.adapters.http.exchange import Document, text_at
from harness.adapters.http.formats.chat_completions import CHAT
from harness.errors import ConfigError

_TOOLS = {
    "read": ["Read", "Grep", "Glob"],
    "write": ["Read", "Grep", "Glob", "Edit", "Write"],
    "web": ["WebSearch"],
}
_QUIET = {
    "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "1",
    "KIMI_DISABLE_TELEMETRY": "1",
    "KIMI_CODE_NO_AUTO_UPDATE": "1",
}
_PLAN_URL = "https://api.kimi.com/coding/v1"
_PLAN_CONTEXT = 262_144


class Kimi(Cli):
    install = "npm install -g @moonshot-ai/kimi-code"
    api_format = CHAT
    upstream = "moonshot"
    login = Login(
        ".kimi-code",
        ["credentials/kimi-code.json", "device_id"],
        "run kimi login, with a kimi.com account",
        "KIMI_CODE_HOME",
    )
    efforts = ("low", "medium", "high", "xhigh", "max")

    def launch(self, order: CliInvocation) -> Launch:
        # Its prompt is an argument, which other users can read, so the task goes in its agent file.
        tools = _TOOLS[order.mode] + (["Bash"] if order.has_shell else [])
        task = order.whole_prompt.replace("${", "$${role_additional}{")  # that variable is always empty
        front = f"---\nname: harness\ndescription: One task\ntools: {json.dumps(tools)}\n---\n"
        files = {"agent.md": f"{front}The working folder is ${{cwd}}.\n\n{task}\n"}
        arguments = ["-p", "Carry out the task above.", "--output-format", "stream-json"]
        arguments += ["--agent-file", str(order.home / "agent.md")]
        environment = _QUIET | {"KIMI_MODEL_MAX_COMPLETION_TOKENS": str(order.max_output_tokens)}
        if effort := self.effort_for(order.link):
            environment["KIMI_MODEL_THINKING_EFFORT"] = effort
        if order.endpoint:
            environment |= _through(order.endpoint, order.link.model)
        else:
            files[".kimi-code/config.toml"] = _plan_settings(order.link.model)
        return Launch(arguments, environment, files=files)

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        words = [
            part for word in arguments for part in (word.split("=", 1) if word[:8] == "--model=" else [word])
        ]
        model = os.environ.get("KIMI_MODEL_NAME")
        for at, (flag, value) in enumerate(pairwise(words)):
            if flag in ("-m", "--model"):  # left in, it would choose a provider from the user's settings
                model = value
                words = words[:at] + words[at + 2 :]
                break
        if not model:
            raise ConfigError(
                "kimi must be told the API's model to be metered: add --model kimi-k2.6, or the like"
            )
        return Launch(words, _through(endpoint, model))

    def is_last(self, event: Document) -> bool:
        return event.get("type") == "session.resume_hint"

    def read(self, events: Sequence[Document]) -> CliOutput:
        answer = last_of(events, role="assistant")
        return CliOutput("" if answer.get("tool_calls") else text_at(answer, "content"))


def _through(endpoint: GatewayAddress, model: str) -> dict[str, str]:
    return {
        "KIMI_MODEL_NAME": model,
        "KIMI_MODEL_BASE_URL": endpoint.url,
        "KIMI_MODEL_API_KEY": endpoint.token,
    }


def _plan_settings(model: str) -> str:
    """What its login writes, without the user's hooks and other providers."""
    login = {"api_key": "", "oauth": {"storage": "file", "key": "oauth/kimi-code"}}
    settings = {
        "default_model": "pinned",
        'providers."managed:kimi-code"': {"type": "kimi", "base_url": _PLAN_URL, **login},
        "models.pinned": {"provider": "managed:kimi-code", "model": model, "max_context_size": _PLAN_CONTEXT},
        "services.moonshot_search": {"base_url": f"{_PLAN_URL}/search", **login},
    }
    return "".join(f"{name} = {as_toml(value)}\n" for name, value in settings.items())
