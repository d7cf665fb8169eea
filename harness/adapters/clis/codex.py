"""OpenAI's Codex."""

import json
from collections.abc import Mapping, Sequence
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
from harness.adapters.clis.events import (
    CleanStr,
    CliEvent,
    CliJson,
    ErrorDetail,
    PlainUsage,
    RawEvent,
    ShortName,
    Truthy,
)
from harness.adapters.clis.inline_toml import inline_toml
from harness.adapters.http.formats.openai_responses import RESPONSES

_TOKEN_VARIABLE = "HARNESS_GATEWAY_TOKEN"
_LOGIN_FILE = "auth.json"
_SCHEMA_FILE = ".codex/schema.json"
_PROMPT_FROM_STDIN = "-"
_NO_RETRIES = {"wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 0}
_FEATURES_OFF = ("apps", "goals", "hooks", "image_generation", "plugins", "unbounded_connection_retries")


class _CodexLogin(CliJson):
    has_tokens: Truthy = Field(default=False, alias="tokens")
    has_api_key: Truthy = Field(default=False, alias="OPENAI_API_KEY")
    auth_mode: CleanStr = ""

    @property
    def uses_subscription(self) -> bool:
        return self.has_tokens and (not self.has_api_key or self.auth_mode == "chatgpt")


class _CodexThreadStarted(CliEvent):
    identified_by = {"type": "thread.started"}

    thread_id: ShortName = ""


class _CodexItem(CliJson):
    type: CleanStr = ""
    text: CleanStr = ""


class _CodexItemEvent(CliEvent):
    """Any event that may carry an item, such as a message or a command."""

    item: _CodexItem = Field(default_factory=_CodexItem)


class _CodexTurnCompleted(CliEvent):
    identified_by = {"type": "turn.completed"}

    usage: PlainUsage = Field(default_factory=PlainUsage)


class _CodexTurnFailed(CliEvent):
    identified_by = {"type": "turn.failed"}

    error: ErrorDetail = Field(default_factory=ErrorDetail)


class Codex(Cli):
    """The `codex` command."""

    install_advice = "npm install -g @openai/codex"
    api_format = RESPONSES
    upstream = "openai"
    login = LoginLocation(
        folder=".codex", files=[_LOGIN_FILE], advice="run codex login", folder_variable="CODEX_HOME"
    )
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    marker_variables = ("CODEX_THREAD_ID", "CODEX_CI")

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        arguments = ["exec", "--json", "--skip-git-repo-check", "--ignore-user-config"]
        if not invocation.keeps_session:
            arguments.append("--ephemeral")
        arguments += ["--ignore-rules", f"--model={invocation.link.model}"]
        arguments += _as_arguments(_settings(invocation))
        arguments += ["--sandbox", _sandbox_mode(invocation)]
        if invocation.schema:
            arguments += ["--output-schema", str(invocation.home / _SCHEMA_FILE)]
        if invocation.session_id:
            arguments += ["resume", invocation.session_id]
            prompt = invocation.prompt
        else:
            prompt = invocation.single_prompt(with_schema=False)
        return CliCommand(
            arguments=[*arguments, _PROMPT_FROM_STDIN],
            environment={_TOKEN_VARIABLE: invocation.gateway.token} if invocation.gateway else {},
            stdin=prompt,
            files={_SCHEMA_FILE: json.dumps(invocation.schema)},
        )

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        # Codex ignores OPENAI_BASE_URL.
        return CliCommand(
            arguments=[*_as_arguments(_provider_settings(gateway)), *arguments],
            environment={_TOKEN_VARIABLE: gateway.token},
        )

    def login_problem(self, files: Mapping[str, bytes]) -> str | None:
        if _CodexLogin.from_bytes(files[_LOGIN_FILE]).uses_subscription:
            return None
        return "it is logged in with an API key, which would be billed outside the cap; use a metered link"

    def read_session_id(self, events: Sequence[RawEvent]) -> str | None:
        return _CodexThreadStarted.last_or_empty(events).thread_id or None

    def is_final_event(self, event: RawEvent) -> bool:
        return _CodexTurnCompleted.matches(event) or _CodexTurnFailed.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        if failed := _CodexTurnFailed.last_in(events):
            return CliOutput(error=failed.error.message or "the turn failed")
        completed = _CodexTurnCompleted.last_in(events)
        if completed is None:
            return CliOutput()
        items = [event.item for event in _CodexItemEvent.all_in(events)]
        messages = [item.text for item in items if item.type == "agent_message"]
        return CliOutput(text=messages[-1] if messages else "", usage=completed.usage.to_usage())


def _settings(invocation: CliInvocation) -> dict[str, object]:
    settings: dict[str, object] = {
        "approval_policy": "never",
        "web_search": "live" if invocation.mode == "web" else "disabled",
        "project_doc_max_bytes": 0,
        "skills.include_instructions": False,
        "agents.enabled": False,
        "analytics.enabled": False,
        **{f"features.{name}": False for name in _FEATURES_OFF},
        **_provider_settings(invocation.gateway),
    }
    if invocation.link.effort:
        settings["model_reasoning_effort"] = invocation.link.effort
    return settings


def _provider_settings(gateway: GatewayAddress | None) -> dict[str, object]:
    """The settings that send requests to the gateway, or with no gateway to OpenAI on the user's login."""
    provider: dict[str, object]
    if gateway:
        provider = {"name": "harness", "base_url": gateway.url, "env_key": _TOKEN_VARIABLE}
    else:
        provider = {"name": "OpenAI", "requires_openai_auth": True}
    return {"model_provider": "harness", "model_providers.harness": {**provider, **_NO_RETRIES}}


def _sandbox_mode(invocation: CliInvocation) -> str:
    """The mode of Codex's own sandbox.

    Codex reads files through a shell, so it always has one. Its sandbox cannot start inside every other,
    so it is switched off where ours contains the shell.
    """
    if invocation.is_contained:
        return "danger-full-access"
    return "workspace-write" if invocation.mode == "write" else "read-only"


def _as_arguments(settings: Mapping[str, object]) -> list[str]:
    arguments = []
    for name, value in settings.items():
        arguments += ["-c", f"{name}={inline_toml(value)}"]
    return arguments
