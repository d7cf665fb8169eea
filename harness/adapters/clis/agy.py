"""Google's Antigravity.

This module is written from its changelog and from others' accounts, and has never been run against the real
program.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from harness.adapters.clis.base import (
    Cli,
    CliCommand,
    CliInvocation,
    CliOutput,
    GatewayAddress,
    LoginLocation,
)
from harness.adapters.clis.events import CleanStr, CliEvent, CliJson, PlainUsage, RawEvent
from harness.adapters.clis.gemini import gemini_gateway_variables
from harness.adapters.http.formats.google_generate import GENERATE
from harness.errors import ConfigError

_FOLDER = ".gemini/antigravity-cli"
_SETTINGS_FILE = f"{_FOLDER}/settings.json"
_API_KEY_PROVIDER = "gemini"
_API_KEY_SETTINGS = {"modelProvider": _API_KEY_PROVIDER}


class _AgySettings(CliJson):
    provider: CleanStr = Field(default="", alias="modelProvider")


class _AgyResult(CliJson):
    status: CleanStr = ""
    response: CleanStr = ""
    structured_output: dict[str, Any] | None = None
    error: CleanStr = ""
    usage: PlainUsage = Field(default_factory=PlainUsage)


class _AgyResultEvent(CliEvent):
    identified_by = {"event": "result"}

    result: _AgyResult = Field(default_factory=_AgyResult)


class Agy(Cli):
    """The `agy` command."""

    is_experimental = True
    install_advice = "see antigravity.google"
    api_format = GENERATE
    upstream = "google"
    login = LoginLocation(
        folder=_FOLDER,
        files=["antigravity-oauth-token"],
        advice="log in to agy where it keeps its token in a file",
    )
    efforts = ("low", "medium", "high")
    marker_variables = ("ANTIGRAVITY_AGENT",)
    project_settings = (".agent", ".agents", ".gemini")

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        gateway = invocation.gateway
        message = {"event": "user", "message": {"content": invocation.single_prompt(with_schema=False)}}
        return CliCommand(
            arguments=self._arguments(invocation),
            environment=gemini_gateway_variables(gateway) if gateway else {},
            stdin=json.dumps(message) + "\n",
            files={_SETTINGS_FILE: json.dumps(_API_KEY_SETTINGS if gateway else {})},
        )

    def _arguments(self, invocation: CliInvocation) -> list[str]:
        arguments = ["--input-format", "stream-json", "--output-format", "stream-json"]
        arguments.append(f"--model={invocation.link.model}")
        arguments += ["--mode", "accept-edits" if invocation.mode == "write" else "plan"]
        # Without this, it writes in a scratch folder of its own.
        arguments += ["--add-dir", str(invocation.working_folder)]
        if effort := self.effort_for(invocation.link):
            arguments += ["--effort", effort]
        if invocation.schema:
            arguments += ["--json-schema", json.dumps(invocation.schema)]
        return [*arguments, "-p="]

    def redirect(self, gateway: GatewayAddress, arguments: Sequence[str], scratch: Path) -> CliCommand:
        path = Path.home() / _SETTINGS_FILE
        if _AgySettings.from_file(path).provider != _API_KEY_PROVIDER:
            raise ConfigError(f"agy can be metered only with {json.dumps(_API_KEY_SETTINGS)} in {path}")
        return CliCommand(arguments=arguments, environment=gemini_gateway_variables(gateway))

    def is_final_event(self, event: RawEvent) -> bool:
        return _AgyResultEvent.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        result = _AgyResultEvent.last_or_empty(events).result
        usage = result.usage.to_usage()
        if result.status != "SUCCESS":
            return CliOutput(error=result.error or result.status or None, usage=usage)
        if result.structured_output is not None:
            return CliOutput(text=json.dumps(result.structured_output), usage=usage)
        return CliOutput(text=result.response, usage=usage)
