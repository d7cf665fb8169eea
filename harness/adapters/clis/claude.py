"""Claude Code."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness.adapters.clis.base import Cli, CliInvocation, CliOutput, GatewayAddress, Launch, Login, last_of
from harness.adapters.http.exchange import Document, count_at, dig, name_at, text_at
from harness.adapters.http.formats.anthropic_messages import MESSAGES
from harness.errors import ConfigError
from harness.ledger.accounts import Usage

_TOOLS = {
    "read": ["Read", "Grep", "Glob"],
    "write": ["Read", "Grep", "Glob", "Edit", "Write"],
    "web": ["WebSearch"],
}
_QUIET = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the prompt would be read in
}
_OTHER_WAYS_OUT = (
    "ANTHROPIC_AUTH_TOKEN",
    *(f"CLAUDE_CODE_USE_{c}" for c in ("BEDROCK", "VERTEX", "FOUNDRY")),
)


class Claude(Cli):
    install = "npm install -g @anthropic-ai/claude-code"
    api_format = MESSAGES
    upstream = "anthropic"
    login = Login(
        ".claude",
        [".credentials.json"],
        "run claude auth login, or on macOS set CLAUDE_CODE_OAUTH_TOKEN from claude setup-token",
        moved_by="CLAUDE_CONFIG_DIR",
        token_variable="CLAUDE_CODE_OAUTH_TOKEN",
    )
    efforts = ("low", "medium", "high", "xhigh", "max")
    markers = ("CLAUDECODE",)
    searches_through_gateway = True

    def launch(self, order: CliInvocation) -> Launch:
        shell = ["Bash"] if order.has_shell else []
        arguments = ["-p", "--output-format", "stream-json", "--verbose", f"--model={order.link.model}"]
        arguments += ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
        arguments += ["--append-system-prompt-file", str(order.home / "system.md")]
        arguments += [] if order.keeps_session else ["--no-session-persistence"]
        arguments += [f"--resume={order.session}"] if order.session else []
        arguments += ["--permission-mode", "acceptEdits" if order.mode == "write" else "dontAsk"]
        arguments += ["--tools", ",".join(_TOOLS[order.mode] + shell)]
        # The other tools ask only outside the folder.
        if allowed := _TOOLS["web"] if order.mode == "web" else shell:
            arguments += ["--allowedTools", *allowed]
        if effort := self.effort_for(order.link):
            arguments += ["--effort", effort]
        if order.schema:
            arguments += ["--json-schema", json.dumps(order.schema)]
        environment = _QUIET | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(order.max_output_tokens)}
        environment["CLAUDE_CODE_TMPDIR"] = str(order.temporary)  # on macOS it ignores TMPDIR
        environment |= _through(order.endpoint) if order.endpoint else {}
        prompt = f"The request:\n\n{order.prompt}"  # one that began with / would be run as a command
        return Launch(arguments, environment, prompt, {"system.md": order.system})

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        if any(word.partition("=")[0] == "--settings" for word in arguments):
            raise ConfigError(
                "your --settings would replace those that meter claude: use .claude/settings.json"
            )
        # A project's or the user's settings override the environment, and this overrides them.
        environment = _through(endpoint) | dict.fromkeys(_OTHER_WAYS_OUT, "")
        settings = {"settings.json": json.dumps({"env": environment, "apiKeyHelper": ""})}
        return Launch(["--settings", str(scratch / "settings.json"), *arguments], environment, files=settings)

    def session_in(self, events: Sequence[Document]) -> str | None:
        return name_at(last_of(events, type="result"), "session_id")

    def is_last(self, event: Document) -> bool:
        return event.get("type") == "result"

    def read(self, events: Sequence[Document]) -> CliOutput:
        result = last_of(events, type="result")
        limit = last_of(events, type="rate_limit_event").get("rate_limit_info")
        blocked = dig(limit, "status") == "rejected" and not dig(limit, "isUsingOverage")
        resets_at = dig(limit, "resetsAt") if blocked else None
        text = text_at(result, "result")
        if result.get("is_error"):
            error = text or name_at(result, "subtype") or "it failed"
            status = count_at(result, "api_error_status")
            resets_at = resets_at if type(resets_at) is int else None
            return CliOutput(error=error, status=status, usage=usage_in(result), resets_at=resets_at)
        if isinstance(structured := result.get("structured_output"), dict):
            text = json.dumps(structured, default=float)
        return CliOutput(
            text, model=name_at(last_of(events, type="assistant"), "message", "model"), usage=usage_in(result)
        )


def usage_in(event: object) -> Usage | None:
    """`usage` is for this call alone; `total_cost_usd` and `modelUsage` would add up over a session."""
    plain, read, written, output = (
        count_at(event, "usage", f"{kind}_tokens") or 0
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    return Usage(plain + read + written, output, read, written) if plain + read + written else None


def _through(endpoint: GatewayAddress) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": endpoint.url, "ANTHROPIC_API_KEY": endpoint.token}
