"""Google's Gemini CLI."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from harness.adapters.clis.base import Cli, CliInvocation, CliOutput, GatewayAddress, Launch, Login, last_of
from harness.adapters.http.exchange import Document, count_at, dig, parse_json, text_at
from harness.adapters.http.formats.google_generate import GENERATE, thinking
from harness.ledger.accounts import Usage

_SETTINGS_FILE = ".gemini/settings.json"
_ON_A_KEY = "gemini-api-key"
_READING = ["read_file", "list_directory", "glob", "grep_search"]
_TOOLS = {"read": _READING, "write": [*_READING, "write_file", "replace"], "web": ["google_web_search"]}
# Its plan mode is not read-only: the model can leave it, and then nothing is refused.
_POLICY = """[[rule]]
toolName = "*"
decision = "deny"
priority = 998
[[rule]]
toolName = {tools}
decision = "allow"
priority = 999
allowRedirection = true
"""
_SETTINGS = {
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


class Gemini(Cli):
    install = "npm install -g @google/gemini-cli"
    api_format = GENERATE
    upstream = "google"
    login = Login(
        ".gemini",
        ["oauth_creds.json", "google_accounts.json"],
        "run gemini, and log in with a Code Assist account; personal plans need agy",
    )
    efforts = ("none", "minimal", "low", "medium", "high")
    markers = ("GEMINI_CLI",)
    project_settings = ("GEMINI.md",)

    def launch(self, order: CliInvocation) -> Launch:
        link = order.link
        tools = _TOOLS[order.mode] + (["run_shell_command"] if order.has_shell else [])
        generation: Document = {"maxOutputTokens": order.max_output_tokens}
        generation |= {"thinkingConfig": thinking(link.model, link.effort)} if link.effort else {}
        override = {"match": {"model": link.model}, "modelConfig": {"generateContentConfig": generation}}
        settings = _SETTINGS | _signing_in(order.endpoint) | {"modelConfigs": {"customOverrides": [override]}}
        files = {
            _SETTINGS_FILE: json.dumps(settings),
            "policy.toml": _POLICY.format(tools=json.dumps(tools)),
        }
        arguments = ["--skip-trust", "--output-format", "stream-json", f"--model={link.model}"]
        arguments += ["--policy", str(order.home / "policy.toml")]
        environment = {"NO_BROWSER": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        environment |= through(order.endpoint) if order.endpoint else {}
        return Launch(arguments, environment, order.whole_prompt, files)

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        own = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), _SETTINGS_FILE)
        if (
            own.is_file()
            and dig(parse_json(own.read_bytes()), "security", "auth", "selectedType") == _ON_A_KEY
        ):
            return Launch(arguments, through(endpoint))
        # Only its settings file chooses a key over a subscription, so it gets a home that has ours.
        environment = through(endpoint) | {"GEMINI_CLI_HOME": str(scratch)}
        return Launch(arguments, environment, files={_SETTINGS_FILE: json.dumps(_signing_in(endpoint))})

    def is_last(self, event: Document) -> bool:
        return event.get("type") == "result"

    def read(self, events: Sequence[Document]) -> CliOutput:
        result = last_of(events, type="result")
        text = ""
        read, total = (count_at(result, "stats", f"{kind}_tokens") or 0 for kind in ("input", "total"))
        usage = Usage(read, max(total - read, 0)) if read else None
        if result.get("status") != "success":
            return CliOutput(error=text_at(result, "error", "message") or None, usage=usage)
        for event in events:  # the answer is what follows its last use of a tool
            text = text + text_at(event, "content") if event.get("role") == "assistant" else text
            text = "" if event.get("type") == "tool_result" else text
        models = models if isinstance(models := dig(result, "stats", "models"), dict) else {}
        busiest = max(models, key=lambda name: count_at(models, name, "total_tokens") or 0, default=None)
        return CliOutput(text, model=busiest, usage=usage)


def through(endpoint: GatewayAddress) -> dict[str, str]:
    return {"GOOGLE_GEMINI_BASE_URL": endpoint.url, "GEMINI_API_KEY": endpoint.token}


def _signing_in(endpoint: GatewayAddress | None) -> Document:
    return {"security": {"auth": {"selectedType": _ON_A_KEY if endpoint else "oauth-personal"}}}
