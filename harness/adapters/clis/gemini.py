"""Google's Gemini CLI."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import AliasPath, Field

from harness.adapters.clis.base import (
    Cli,
    CliCommand,
    CliInvocation,
    CliOutput,
    GatewayAddress,
    LoginLocation,
)
from harness.adapters.clis.events import CleanStr, CliEvent, CliJson, ErrorDetail, RawEvent, TokenCount
from harness.adapters.http.formats.google_generate import GENERATE, thinking
from harness.ledger.accounts import Usage
from harness.templates import render

_SETTINGS_FILE = ".gemini/settings.json"
_POLICY_FILE = "policy.toml"
_API_KEY_AUTH = "gemini-api-key"
_SUBSCRIPTION_AUTH = "oauth-personal"
_READ_TOOLS = ["read_file", "list_directory", "glob", "grep_search"]
_TOOLS = {
    "read": _READ_TOOLS,
    "write": [*_READ_TOOLS, "write_file", "replace"],
    "web": ["google_web_search"],
}
_EXTRAS_OFF = {
    "general": {
        "maxAttempts": 1,
        "retryFetchErrors": False,
        "enableAutoUpdate": False,
        "plan": {"enabled": False},
    },
    "advanced": {"ignoreLocalEnv": True},
    "experimental": {"enableAgents": False},
    "hooksConfig": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "skills": {"enabled": False},
}


class _GeminiSettings(CliJson):
    auth_type: CleanStr = Field(default="", validation_alias=AliasPath("security", "auth", "selectedType"))


class _GeminiModelStats(CliJson):
    total_tokens: TokenCount = 0


class _GeminiStats(CliJson):
    input_tokens: TokenCount = 0
    total_tokens: TokenCount = 0
    models: dict[str, _GeminiModelStats] = {}

    @property
    def busiest_model(self) -> str | None:
        """The model that used the most tokens, which is taken to be the one that answered."""
        return max(self.models, key=lambda name: self.models[name].total_tokens, default=None)

    def to_usage(self) -> Usage | None:
        if not self.input_tokens:
            return None
        output_tokens = max(self.total_tokens - self.input_tokens, 0)
        return Usage(input_tokens=self.input_tokens, output_tokens=output_tokens)


class _GeminiResultEvent(CliEvent):
    identified_by = {"type": "result"}

    status: CleanStr = ""
    error: ErrorDetail = Field(default_factory=ErrorDetail)
    stats: _GeminiStats = Field(default_factory=_GeminiStats)


class _GeminiStepEvent(CliEvent):
    """Any event, read for whether it is a piece of the model's text or the result of a tool."""

    type: CleanStr = ""
    role: CleanStr = ""
    content: CleanStr = ""


class Gemini(Cli):
    """The `gemini` command."""

    install_advice = "npm install -g @google/gemini-cli"
    api_format = GENERATE
    upstream = "google"
    login = LoginLocation(
        folder=".gemini",
        files=["oauth_creds.json", "google_accounts.json"],
        advice="run gemini, and log in with a Code Assist account; personal plans need agy",
    )
    efforts = ("none", "minimal", "low", "medium", "high")
    marker_variables = ("GEMINI_CLI",)
    project_settings = ("GEMINI.md",)

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        arguments = ["--skip-trust", "--output-format", "stream-json", f"--model={invocation.link.model}"]
        arguments += ["--policy", str(invocation.home / _POLICY_FILE)]
        if invocation.history:
            arguments += ["--include-directories", str(invocation.history)]
        environment = {"NO_BROWSER": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        if invocation.gateway:
            environment |= gemini_gateway_variables(invocation.gateway)
        settings = {**_EXTRAS_OFF, **_auth_settings(invocation.gateway), **_model_settings(invocation)}
        return CliCommand(
            arguments=arguments,
            environment=environment,
            stdin=invocation.single_prompt(with_schema=True),
            files={_SETTINGS_FILE: json.dumps(settings), _POLICY_FILE: _tool_policy(invocation)},
        )

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        environment = gemini_gateway_variables(gateway)
        users_settings = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), _SETTINGS_FILE)
        if _GeminiSettings.from_file(users_settings).auth_type == _API_KEY_AUTH:
            return CliCommand(arguments=arguments, environment=environment)
        # Only the settings file can choose a key over a subscription, so Gemini gets a home that has ours.
        return CliCommand(
            arguments=arguments,
            environment=environment | {"GEMINI_CLI_HOME": str(scratch)},
            files={_SETTINGS_FILE: json.dumps(_auth_settings(gateway))},
        )

    def is_final_event(self, event: RawEvent) -> bool:
        return _GeminiResultEvent.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        final = _GeminiResultEvent.last_or_empty(events)
        usage = final.stats.to_usage()
        if final.status != "success":
            return CliOutput(error=final.error.message or None, usage=usage)
        return CliOutput(text=_text_after_last_tool(events), model=final.stats.busiest_model, usage=usage)


def gemini_gateway_variables(gateway: GatewayAddress) -> dict[str, str]:
    """The environment variables that send a Google CLI's requests to the gateway."""
    return {"GOOGLE_GEMINI_BASE_URL": gateway.url, "GEMINI_API_KEY": gateway.token}


def _auth_settings(gateway: GatewayAddress | None) -> dict[str, object]:
    return {"security": {"auth": {"selectedType": _API_KEY_AUTH if gateway else _SUBSCRIPTION_AUTH}}}


def _model_settings(invocation: CliInvocation) -> dict[str, object]:
    """The settings that give the link's model its output limit and its effort."""
    link = invocation.link
    generation: dict[str, object] = {"maxOutputTokens": invocation.max_output_tokens}
    if link.effort:
        generation["thinkingConfig"] = thinking(link.model, link.effort)
    override = {"match": {"model": link.model}, "modelConfig": {"generateContentConfig": generation}}
    return {"modelConfigs": {"customOverrides": [override]}}


def _tool_policy(invocation: CliInvocation) -> str:
    tools = list(_TOOLS[invocation.mode])
    if invocation.has_shell:
        tools.append("run_shell_command")
    return render("adapters.clis", "gemini_policy.j2", tools_json=json.dumps(tools))


def _text_after_last_tool(events: Sequence[RawEvent]) -> str:
    """The answer, which is all that the model wrote after its last use of a tool."""
    pieces: list[str] = []
    for event in _GeminiStepEvent.all_in(events):
        if event.type == "tool_result":
            pieces.clear()
        elif event.role == "assistant":
            pieces.append(event.content)
    return "".join(pieces)
