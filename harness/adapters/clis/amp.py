"""Amp, whose "model" is one of its modes. Written from its documentation; it has never been run."""

import json
from collections.abc import Sequence

from harness.adapters.clis.base import Cli, CliInvocation, CliOutput, Launch, Login, last_of
from harness.adapters.clis.claude import usage_in
from harness.adapters.http.exchange import Document, name_at, text_at
from harness.ledger.accounts import Usage

_READING = ["Read", "Grep", "glob", "finder"]
_TOOLS = {
    "read": _READING,
    "write": [*_READING, "create_file", "edit_file", "apply_patch"],
    "web": ["web_search", "read_web_page"],
}


class Amp(Cli):
    install = "npm install -g @ampcode/cli"
    api_format = upstream = None
    login = Login(
        ".local/share/amp", ["secrets.json"], "run amp login, or set AMP_API_KEY", None, "AMP_API_KEY"
    )
    efforts = ()
    markers = ("AMP_CURRENT_THREAD_ID",)
    project_settings = (".amp",)
    pins_model = False

    def launch(self, order: CliInvocation) -> Launch:
        settings = {"amp.tools.enable": _TOOLS[order.mode], "amp.updates.mode": "disabled"}
        files = {".config/amp/settings.json": json.dumps(settings)}
        return Launch([f"--mode={order.link.model}", "--stream-json", "-x"], {}, order.whole_prompt, files)

    def is_last(self, event: Document) -> bool:
        return event.get("type") == "result"

    def read(self, events: Sequence[Document]) -> CliOutput:
        result = last_of(events, type="result")
        turns = [turn for event in events if (turn := usage_in(event.get("message")))]
        usage = (
            Usage(sum(t.input_tokens for t in turns), sum(t.output_tokens for t in turns)) if turns else None
        )
        if result.get("is_error"):
            return CliOutput(error=text_at(result, "error") or "it failed", usage=usage)
        model = name_at(last_of(events, type="assistant"), "message", "model")
        return CliOutput(text_at(result, "result"), model=model, usage=usage)
