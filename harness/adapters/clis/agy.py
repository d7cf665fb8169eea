"""Google's Antigravity. Written from its changelog and from others' accounts; it has never been run."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness.adapters.clis.base import Cli, CliInvocation, CliOutput, GatewayAddress, Launch, Login, last_of
from harness.adapters.clis.gemini import through
from harness.adapters.http.exchange import Document, count_at, dig, parse_json, text_at
from harness.adapters.http.formats.google_generate import GENERATE
from harness.errors import ConfigError
from harness.ledger.accounts import Usage

_FOLDER = ".gemini/antigravity-cli"
_ON_A_KEY = {"modelProvider": "gemini"}


class Agy(Cli):
    install = "see antigravity.google"
    api_format = GENERATE
    upstream = "google"
    login = Login(_FOLDER, ["antigravity-oauth-token"], "log in to agy where it keeps its token in a file")
    efforts = ("low", "medium", "high")
    markers = ("ANTIGRAVITY_AGENT",)
    project_settings = (".agent", ".agents", ".gemini")

    def launch(self, order: CliInvocation) -> Launch:
        arguments = [
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
            f"--model={order.link.model}",
        ]
        arguments += ["--mode", "accept-edits" if order.mode == "write" else "plan"]
        arguments += ["--add-dir", str(order.folder)]  # or it writes in a scratch folder of its own
        if effort := self.effort_for(order.link):
            arguments += ["--effort", effort]
        if order.schema:
            arguments += ["--json-schema", json.dumps(order.schema)]
        message = {"event": "user", "message": {"content": f"{order.system}\n\n{order.prompt}"}}
        environment = through(order.endpoint) if order.endpoint else {}
        files = {f"{_FOLDER}/settings.json": json.dumps(_ON_A_KEY if order.endpoint else {})}
        return Launch([*arguments, "-p="], environment, json.dumps(message) + "\n", files)

    def redirect(self, endpoint: GatewayAddress, arguments: Sequence[str], scratch: Path) -> Launch:
        settings = Path.home() / _FOLDER / "settings.json"
        if not settings.is_file() or dig(parse_json(settings.read_bytes()), "modelProvider") != "gemini":
            raise ConfigError(f"agy can be metered only with {json.dumps(_ON_A_KEY)} in {settings}")
        return Launch(arguments, through(endpoint))

    def is_last(self, event: Document) -> bool:
        return event.get("event") == "result"

    def read(self, events: Sequence[Document]) -> CliOutput:
        result = last_of(events, event="result").get("result")
        read, written = (count_at(result, "usage", f"{kind}_tokens") for kind in ("input", "output"))
        usage = Usage(read, written or 0) if read else None
        if dig(result, "status") != "SUCCESS":
            return CliOutput(error=text_at(result, "error") or text_at(result, "status") or None, usage=usage)
        if isinstance(structured := dig(result, "structured_output"), dict):
            return CliOutput(json.dumps(structured, default=float), usage=usage)
        return CliOutput(text_at(result, "response"), usage=usage)
