"""OpenAI's Codex."""

import json
from collections.abc import Mapping, Sequence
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
from harness.adapters.http.exchange import Document, count_at, dig, name_at, parse_json, text_at
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.ledger.accounts import Usage

_TOKEN_VARIABLE = "HARNESS_GATEWAY_TOKEN"
_NO_RETRIES = {"wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 0}
_FEATURES_OFF = ("apps", "goals", "hooks", "image_generation", "plugins", "unbounded_connection_retries")


class Codex(Cli):
    install = "npm install -g @openai/codex"
    api_format = RESPONSES
    upstream = "openai"
    login = Login(".codex", ["auth.json"], "run codex login", moved_by="CODEX_HOME")
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    markers = ("CODEX_THREAD_ID", "CODEX_CI")

    def launch(self, order: CliInvocation) -> Launch:
        settings: dict[str, object] = {
            "approval_policy": "never",
            "web_search": "live" if order.mode == "web" else "disabled",
            "project_doc_max_bytes": 0,
            "skills.include_instructions": False,
            "agents.enabled": False,
            "analytics.enabled": False,
            **{f"features.{name}": False for name in _FEATURES_OFF},
        }
        own_login = {"name": "OpenAI", "requires_openai_auth": True, **_NO_RETRIES}
        settings |= _using(_gateway(order.endpoint) if order.endpoint else own_login)
        settings |= {"model_reasoning_effort": order.link.effort} if order.link.effort else {}
        # It reads files through a shell, so that is always there. Its sandbox cannot start in every other.
        own_sandbox = "workspace-write" if order.mode == "write" else "read-only"
        arguments = ["exec", "--json", "--skip-git-repo-check", "--ignore-user-config"]
        arguments += [] if order.keeps_session else ["--ephemeral"]
        arguments += ["--ignore-rules", f"--model={order.link.model}", *_as_flags(settings)]
        arguments += ["--sandbox", "danger-full-access" if order.contained else own_sandbox]
        files = {".codex/schema.json": json.dumps(order.schema)}
        arguments += ["--output-schema", str(order.home / ".codex/schema.json")] if order.schema else []
        environment = {_TOKEN_VARIABLE: order.endpoint.token} if order.endpoint else {}
        if order.session:
            return Launch([*arguments, "resume", order.session, "-"], environment, order.prompt, files)
        return Launch([*arguments, "-"], environment, f"{order.system}\n\n{order.prompt}", files)

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        flags = _as_flags(_using(_gateway(endpoint)))  # it ignores OPENAI_BASE_URL
        return Launch([*flags, *arguments], {_TOKEN_VARIABLE: endpoint.token})

    def check_login(self, files: Mapping[str, bytes]) -> str | None:
        saved = parse_json(files["auth.json"])
        if not dig(saved, "tokens") or (
            dig(saved, "OPENAI_API_KEY") and dig(saved, "auth_mode") != "chatgpt"
        ):
            return (
                "it is logged in with an API key, which would be billed outside the cap; use a metered link"
            )
        return None

    def session_in(self, events: Sequence[Document]) -> str | None:
        return name_at(last_of(events, type="thread.started"), "thread_id")

    def is_last(self, event: Document) -> bool:
        return event.get("type") in ("turn.completed", "turn.failed")

    def read(self, events: Sequence[Document]) -> CliOutput:
        if failed := last_of(events, type="turn.failed"):
            return CliOutput(error=text_at(failed, "error", "message") or "the turn failed")
        if not (turn := last_of(events, type="turn.completed")):
            return CliOutput()
        answers = [text_at(e, "item", "text") for e in events if dig(e, "item", "type") == "agent_message"]
        read, written = (count_at(turn, "usage", f"{kind}_tokens") for kind in ("input", "output"))
        return CliOutput("".join(answers[-1:]), usage=Usage(read, written or 0) if read else None)


def _gateway(endpoint: GatewayAddress) -> dict[str, object]:
    return {"name": "harness", "base_url": endpoint.url, "env_key": _TOKEN_VARIABLE, **_NO_RETRIES}


def _using(provider: Mapping[str, object]) -> dict[str, object]:
    return {"model_provider": "harness", "model_providers.harness": provider}


def _as_flags(settings: Mapping[str, object]) -> list[str]:
    return [word for name, value in settings.items() for word in ("-c", f"{name}={as_toml(value)}")]
