"""Amp. This module is written from Amp's documentation, and has never been run against the real program."""

import json
from collections.abc import Sequence

from harness.adapters.clis.base import Cli, CliCommand, CliInvocation, CliOutput, LoginLocation
from harness.adapters.clis.claude import ClaudeAssistantEvent, ClaudeMessageEvent
from harness.adapters.clis.events import CleanStr, CliEvent, RawEvent, Truthy
from harness.ledger.accounts import Usage

_SETTINGS_FILE = ".config/amp/settings.json"
_READ_TOOLS = ["Read", "Grep", "glob", "finder"]
_TOOLS = {
    "read": _READ_TOOLS,
    "write": [*_READ_TOOLS, "create_file", "edit_file", "apply_patch"],
    "web": ["web_search", "read_web_page"],
}


class _AmpResultEvent(CliEvent):
    identified_by = {"type": "result"}

    result: CleanStr = ""
    is_error: Truthy = False
    error: CleanStr = ""


class Amp(Cli):
    """The `amp` command. A link's "model" is one of Amp's modes, and its messages are in Claude's format."""

    is_experimental = True
    install_advice = "npm install -g @ampcode/cli"
    api_format = None
    upstream = None
    login = LoginLocation(
        folder=".local/share/amp",
        files=["secrets.json"],
        advice="run amp login, or set AMP_API_KEY",
        token_variable="AMP_API_KEY",
    )
    efforts = ()
    marker_variables = ("AMP_CURRENT_THREAD_ID",)
    project_settings = (".amp",)
    pins_model = False

    def build_command(self, invocation: CliInvocation) -> CliCommand:
        settings = {"amp.tools.enable": _TOOLS[invocation.mode], "amp.updates.mode": "disabled"}
        return CliCommand(
            arguments=[f"--mode={invocation.link.model}", "--stream-json", "-x"],
            stdin=invocation.single_prompt(with_schema=True),
            files={_SETTINGS_FILE: json.dumps(settings)},
        )

    def is_final_event(self, event: RawEvent) -> bool:
        return _AmpResultEvent.matches(event)

    def read_output(self, events: Sequence[RawEvent]) -> CliOutput:
        final = _AmpResultEvent.last_or_empty(events)
        usage = _total_usage(events)
        if final.is_error:
            return CliOutput(error=final.error or "it failed", usage=usage)
        last_turn = ClaudeAssistantEvent.last_or_empty(events)
        return CliOutput(text=final.result, model=last_turn.message.model or None, usage=usage)


def _total_usage(events: Sequence[RawEvent]) -> Usage | None:
    """Add up the tokens of every turn. None if no turn reported any."""
    reported = [event.message.usage.to_usage() for event in ClaudeMessageEvent.all_in(events)]
    turns = [usage for usage in reported if usage]
    if not turns:
        return None
    return Usage(
        input_tokens=sum(turn.input_tokens for turn in turns),
        output_tokens=sum(turn.output_tokens for turn in turns),
    )
