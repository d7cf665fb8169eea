"""Anthropic's Claude Code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, StrictInt

from harness.adapters.clis.base import (
    Cli,
    CliCommand,
    CliInvocation,
    CliOutput,
    GatewayAddress,
    LoginLocation,
)
from harness.adapters.clis.events import CleanStr, CliEvent, CliJson, RawEvent, ShortName, TokenCount, Truthy
from harness.adapters.http.formats.anthropic_messages import MESSAGES
from harness.errors import ConfigError
from harness.ledger.accounts import Usage
from harness.templates import render

_SYSTEM_PROMPT_FILE = "system.md"
_SETTINGS_FILE = "settings.json"
_TOOLS = {
    "read": ["Read", "Grep", "Glob"],
    "write": ["Read", "Grep", "Glob", "Edit", "Write"],
    "web": ["WebSearch"],
}
_EXTRAS_OFF = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the prompt would be read in
}
_VARIABLES_THAT_BYPASS_THE_GATEWAY = (
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)


class ClaudeUsage(CliJson):
    """Token counts as Claude Code gives them. `input_tokens` leaves out cache reads and writes."""

    input_tokens: TokenCount = 0
    cache_read_input_tokens: TokenCount = 0
    cache_creation_input_tokens: TokenCount = 0
    output_tokens: TokenCount = 0

    def to_usage(self) -> Usage | None:
        """Convert to the ledger's counts. None if no input was reported."""
        total_input = self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens
        if not total_input:
            return None
        return Usage(
            input_tokens=total_input,
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cache_read_input_tokens,
            cache_write_tokens=self.cache_creation_input_tokens,
        )


class _ClaudeMessage(CliJson):
    model: ShortName = ""
    usage: ClaudeUsage = Field(default_factory=ClaudeUsage)


class ClaudeMessageEvent(CliEvent):
    """Any event that may carry a message."""

    message: _ClaudeMessage = Field(default_factory=_ClaudeMessage)


class ClaudeAssistantEvent(ClaudeMessageEvent):
    """One turn of the model."""

    identified_by = {"type": "assistant"}


class _ClaudeResultEvent(CliEvent):
    identified_by = {"type": "result"}

    result: CleanStr = ""
    structured_output: dict[str, Any] | None = None
    is_error: Truthy = False
    subtype: ShortName = ""
    api_error_status: int | None = Field(default=None, strict=True, ge=0)
    session_id: ShortName = ""
    usage: ClaudeUsage = Field(default_factory=ClaudeUsage)
    """For this call alone. `total_cost_usd` and `modelUsage` add up over a session, so they are not read."""


class _ClaudeRateLimit(CliJson):
    status: CleanStr = ""
    is_using_overage: Truthy = Field(default=False, alias="isUsingOverage")
    resets_at: StrictInt | None = Field(default=None, alias="resetsAt")

    @property
    def blocked_until(self) -> int | None:
        """When requests will be served again. None if they are served now, if only as extra usage."""
        is_blocked = self.status == "rejected" and not self.is_using_overage
        return self.resets_at if is_blocked else None


class _ClaudeRateLimitEvent(CliEvent):
    identified_by = {"type": "rate_limit_event"}

    rate_limit_info: _ClaudeRateLimit = Field(default_factory=_ClaudeRateLimit)


class Claude(Cli):
    """The `claude` command."""

    install_advice = "npm install -g @anthropic-ai/claude-code"
    api_format = MESSAGES
    upstream = "anthropic"
    login = LoginLocation(
        folder=".claude",
        files=[".credentials.json"],
        advice="run claude auth login, or on macOS set CLAUDE_CODE_OAUTH_TOKEN from claude setup-token",
        folder_variable="CLAUDE_CONFIG_DIR",
        token_variable="CLAUDE_CODE_OAUTH_TOKEN",
    )
    efforts = ("low", "medium", "high", "xhigh", "max")
    marker_variables = ("CLAUDECODE",)
    searches_through_gateway = True

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        environment = {
            **_EXTRAS_OFF,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(invocation.max_output_tokens),
            "CLAUDE_CODE_TMPDIR": str(invocation.temporary_folder),  # on macOS it ignores TMPDIR
        }
        if invocation.gateway:
            environment |= _gateway_variables(invocation.gateway)
        return CliCommand(
            arguments=self._arguments(invocation),
            environment=environment,
            stdin=render("adapters.clis", "claude_prompt.j2", prompt=invocation.prompt),
            files={_SYSTEM_PROMPT_FILE: invocation.system},
        )

    def _arguments(self, invocation: CliInvocation) -> list[str]:
        arguments = ["-p", "--output-format", "stream-json", "--verbose", f"--model={invocation.link.model}"]
        arguments += ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
        arguments += ["--append-system-prompt-file", str(invocation.home / _SYSTEM_PROMPT_FILE)]
        if not invocation.keeps_session:
            arguments.append("--no-session-persistence")
        if invocation.session_id:
            arguments.append(f"--resume={invocation.session_id}")
        arguments += _tool_arguments(invocation)
        if effort := self.effort_for(invocation.link):
            arguments += ["--effort", effort]
        if invocation.schema:
            arguments += ["--json-schema", json.dumps(invocation.schema)]
        return arguments

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        if any(argument.partition("=")[0] == "--settings" for argument in arguments):
            raise ConfigError(
                "your --settings would replace those that meter claude: use .claude/settings.json"
            )
        environment = _gateway_variables(gateway) | dict.fromkeys(_VARIABLES_THAT_BYPASS_THE_GATEWAY, "")
        # A project's or the user's settings override the environment, and --settings overrides those.
        settings = {"env": environment, "apiKeyHelper": ""}
        return CliCommand(
            arguments=["--settings", str(scratch / _SETTINGS_FILE), *arguments],
            environment=environment,
            files={_SETTINGS_FILE: json.dumps(settings)},
        )

    def read_session_id(self, events: Sequence[RawEvent]) -> str | None:
        return _ClaudeResultEvent.last_or_empty(events).session_id or None

    def is_final_event(self, event: RawEvent) -> bool:
        return _ClaudeResultEvent.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        final = _ClaudeResultEvent.last_or_empty(events)
        usage = final.usage.to_usage()
        if final.is_error:
            return CliOutput(
                error=final.result or final.subtype or "it failed",
                http_status=final.api_error_status,
                usage=usage,
                resets_at=_ClaudeRateLimitEvent.last_or_empty(events).rate_limit_info.blocked_until,
            )
        text = final.result
        if final.structured_output is not None:
            text = json.dumps(final.structured_output)
        last_turn = ClaudeAssistantEvent.last_or_empty(events)
        return CliOutput(text=text, model=last_turn.message.model or None, usage=usage)


def _tool_arguments(invocation: CliInvocation) -> list[str]:
    """The arguments that say which tools exist, and which may be used without asking."""
    shell = ["Bash"] if invocation.has_shell else []
    arguments = ["--permission-mode", "acceptEdits" if invocation.mode == "write" else "dontAsk"]
    arguments += ["--tools", ",".join(_TOOLS[invocation.mode] + shell)]
    if invocation.history:
        arguments += ["--add-dir", str(invocation.history)]
    # The file tools need no approval, since they ask for it only outside the working folder.
    approved = _TOOLS["web"] if invocation.mode == "web" else shell
    if approved:
        arguments += ["--allowedTools", *approved]
    return arguments


def _gateway_variables(gateway: GatewayAddress) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_API_KEY": gateway.token}
