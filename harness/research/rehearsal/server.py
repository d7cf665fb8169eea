"""The stand-ins behind OpenRouter's protocol on loopback, so that a rehearsal takes the real path."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

from harness.adapters.links import Link, Provider
from harness.contracts.contract import Contract
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.research import Advice, Attack, Dissection, Proposal, Review, Tuning
from harness.research.rehearsal import specialists
from harness.research.rehearsal.stand_ins import Mutator, check_rules, hunt_edge_cases
from harness.routing.table import RouteTable
from harness.spend.prices import PER_MILLION

_PROVIDER = "rehearsal"
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class _StandIn:
    model: str
    answer: Callable[[str], Envelope]
    usd_per_million: tuple[int, int]

    @property
    def rates(self) -> list[Decimal]:
        return [Decimal(usd) / PER_MILLION for usd in self.usd_per_million]

    def listing(self) -> dict[str, Any]:
        return {
            "id": self.model,
            "pricing": dict(zip(("prompt", "completion"), map(str, self.rates), strict=True)),
        }

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        system, brief = (message["content"] for message in request["messages"])
        whole = self.answer(brief).model_dump_json()
        text = whole[: request["max_tokens"] * _CHARACTERS_PER_TOKEN]
        read, written = (len(part) // _CHARACTERS_PER_TOKEN for part in (system + brief, text))
        cost = float(read * self.rates[0] + written * self.rates[1])
        choice = {"message": {"content": text}, "finish_reason": "stop" if text == whole else "length"}
        usage = {"prompt_tokens": read, "completion_tokens": written, "cost": cost}
        return {"model": self.model, "choices": [choice], "usage": usage}


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, contracts: Sequence[Contract[Any]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.key = secrets.token_hex()
        by_envelope: dict[type[Any], _StandIn] = {
            Proposal: _StandIn("stand-in-mutator", Mutator(), (5, 25)),
            Attack: _StandIn("stand-in-edge-cases", hunt_edge_cases, (1, 5)),
            Review: _StandIn("stand-in-rules", check_rules, (5, 30)),
            Advice: _StandIn("stand-in-silence", specialists.say_nothing, (1, 5)),
            Dissection: _StandIn("stand-in-dead-ends", specialists.list_dead_ends, (1, 5)),
            Tuning: _StandIn("stand-in-constants", specialists.name_constants, (1, 5)),
        }
        by_role = {
            "scout": _StandIn("stand-in-documents", specialists.quote_documents, (1, 5)),
            "analyst": _StandIn("stand-in-metrics", specialists.name_largest_metric, (1, 5)),
            "combinator": _StandIn("stand-in-patcher", specialists.replay_change, (3, 15)),
        }
        self.roles = {c.role: by_role.get(c.role) or by_envelope[c.envelope] for c in contracts}


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        listing = {"data": [stand_in.listing() for stand_in in self.server.roles.values()]}
        self._send(*((200, listing) if self.path == "/models" else (404, {})))

    def do_POST(self) -> None:
        if self.headers["authorization"] != f"Bearer {self.server.key}":
            self._send(401, {})
            return
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        stand_in = next(s for s in self.server.roles.values() if s.model == request["model"])
        self._send(200, stand_in.complete(request))

    def log_message(self, format: str, *args: Any) -> None:
        """The run has its own log."""

    def _send(self, status: int, document: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@contextmanager
def rehearsal_table(table: RouteTable, contracts: Sequence[Contract[Any]]) -> Iterator[RouteTable]:
    """`table` with its limits kept and every chain replaced by a stand-in."""
    with _Server(contracts) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        provider = Provider(_PROVIDER, "openrouter", url, key_variable="", needs_key=True, key=server.key)
        routes = {
            role: replace(table.routes[role], chain=(Link(_PROVIDER, stand_in.model, frozenset([role])),))
            for role, stand_in in server.roles.items()
        }
        try:
            yield replace(table, providers={_PROVIDER: provider}, clis={}, routes=routes)
        finally:
            server.shutdown()
