"""Moonshot's Kimi Code."""

import json
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import Field

from harness.adapters.clis.base import (
    Cli,
    CliCommand,
    CliInvocation,
    CliOutput,
    GatewayAddress,
    LoginLocation,
)
from harness.adapters.clis.events import CleanStr, CliEvent, RawEvent, Truthy
from harness.adapters.clis.inline_toml import inline_toml
from harness.adapters.http.formats.chat_completions import CHAT
from harness.errors import ConfigError
from harness.templates import render

_AGENT_FILE = "agent.md"
_SETTINGS_FILE = ".kimi-code/config.toml"
_TOOLS = {
    "read": ["Read", "Grep", "Glob"],
    "write": ["Read", "Grep", "Glob", "Edit", "Write"],
    "web": ["WebSearch"],
}
_EXTRAS_OFF = {
    "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "1",
    "KIMI_DISABLE_TELEMETRY": "1",
    "KIMI_CODE_NO_AUTO_UPDATE": "1",
}
_SUBSCRIPTION_URL = "https://api.kimi.com/coding/v1"
_SUBSCRIPTION_CONTEXT_TOKENS = 262_144


class _KimiAssistantEvent(CliEvent):
    identified_by = {"role": "assistant"}

    content: CleanStr = ""
    calls_tools: Truthy = Field(default=False, alias="tool_calls")


class _KimiResumeHint(CliEvent):
    identified_by = {"type": "session.resume_hint"}


class Kimi(Cli):
    """The `kimi` command."""

    install_advice = "npm install -g @moonshot-ai/kimi-code"
    api_format = CHAT
    upstream = "moonshot"
    login = LoginLocation(
        folder=".kimi-code",
        files=["credentials/kimi-code.json", "device_id"],
        advice="run kimi login, with a kimi.com account",
        folder_variable="KIMI_CODE_HOME",
    )
    efforts = ("low", "medium", "high", "xhigh", "max")

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        # Kimi takes its prompt as an argument, which other users can read, so the task goes in a file.
        arguments = ["-p", "Carry out the task above.", "--output-format", "stream-json"]
        arguments += ["--agent-file", str(invocation.home / _AGENT_FILE)]
        files = {_AGENT_FILE: _agent_file(invocation)}
        environment = _EXTRAS_OFF | {"KIMI_MODEL_MAX_COMPLETION_TOKENS": str(invocation.max_output_tokens)}
        if effort := self.effort_for(invocation.link):
            environment["KIMI_MODEL_THINKING_EFFORT"] = effort
        if invocation.gateway:
            environment |= _gateway_variables(invocation.gateway, invocation.link.model)
        else:
            files[_SETTINGS_FILE] = _subscription_settings(invocation.link.model)
        return CliCommand(arguments=arguments, environment=environment, files=files)

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        # Left in, the model option would choose a provider from the user's settings.
        model, other_arguments = _take_model_option(arguments)
        if model is None:
            model = os.environ.get("KIMI_MODEL_NAME")
        if not model:
            raise ConfigError(
                "kimi must be told the API's model to be metered: add --model kimi-k2.6, or the like"
            )
        return CliCommand(arguments=other_arguments, environment=_gateway_variables(gateway, model))

    def is_final_event(self, event: RawEvent) -> bool:
        return _KimiResumeHint.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        last_turn = _KimiAssistantEvent.last_or_empty(events)
        return CliOutput(text="" if last_turn.calls_tools else last_turn.content)


def _agent_file(invocation: CliInvocation) -> str:
    tools = list(_TOOLS[invocation.mode])
    if invocation.has_shell:
        tools.append("Bash")
    # Kimi expands ${name} in this file. A variable that is always empty keeps each "$" from its "{".
    task = invocation.single_prompt(with_schema=True).replace("${", "$${role_additional}{")
    return render("adapters.clis", "kimi_agent.j2", tools_json=json.dumps(tools), task=task)


def _take_model_option(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """Split a command line into the value of its first model option, and the other arguments."""
    words = []
    for argument in arguments:
        if argument.startswith("--model="):
            words += argument.split("=", 1)
        else:
            words.append(argument)
    for index, (option, value) in enumerate(pairwise(words)):
        if option in ("-m", "--model"):
            return value, words[:index] + words[index + 2 :]
    return None, words


def _gateway_variables(gateway: GatewayAddress, model: str) -> dict[str, str]:
    return {
        "KIMI_MODEL_NAME": model,
        "KIMI_MODEL_BASE_URL": gateway.url,
        "KIMI_MODEL_API_KEY": gateway.token,
    }


def _subscription_settings(model: str) -> str:
    """The settings that `kimi login` writes, without the user's hooks and other providers."""
    login = {"api_key": "", "oauth": {"storage": "file", "key": "oauth/kimi-code"}}
    settings = {
        "default_model": "pinned",
        'providers."managed:kimi-code"': {"type": "kimi", "base_url": _SUBSCRIPTION_URL, **login},
        "models.pinned": {
            "provider": "managed:kimi-code",
            "model": model,
            "max_context_size": _SUBSCRIPTION_CONTEXT_TOKENS,
        },
        "services.moonshot_search": {"base_url": f"{_SUBSCRIPTION_URL}/search", **login},
    }
    return "".join(f"{name} = {inline_toml(value)}\n" for name, value in settings.items())
