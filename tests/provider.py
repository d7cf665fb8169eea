"""A scripted OpenRouter on loopback that keeps its own bill."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

KEY = "dummy-key-0123456789"
INPUT, OUTPUT = Decimal("0.000001"), Decimal("0.00001")
ENGINEER, BACKUP, FALSIFIER, REVIEWER = "acme/builder", "bolt/backup", "crux/doubter", "dune/judge"


def envelope(decision, **fields):
    evidence = [{"kind": "argument", "ref": "", "text": "It follows."}]
    return {"decision": decision, "why": f"I {decision}.", "evidence": evidence, **fields}


@dataclass
class Says:
    content: object
    output_tokens: int = 100
    delay: float = 0
    finish: str = "stop"
    reports: tuple = ("tokens", "cost")
    model: str | None = None
    surcharge: Decimal = Decimal(0)
    breaks: bool = False
    """Bills the call, then closes the connection."""
    drips: bool = False
    """Bills the call, then sends white space for as long as anyone listens."""


@dataclass
class Raw:
    """A reply that is not billed."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted"}})
    headers: dict = field(default_factory=dict)


def prompt_of(request):
    parts = [message["content"] for message in request["messages"]]
    return "".join(p if isinstance(p, str) else "".join(block["text"] for block in p) for p in parts)


def endpoint(tag="main", prompt=INPUT, completion=OUTPUT, pricing=None, **fields):
    return {
        "tag": tag,
        "pricing": {"prompt": f"{prompt:f}", "completion": f"{completion:f}", **(pricing or {})},
        "context_length": 200_000,
        "supported_parameters": ["max_tokens", "structured_outputs", "reasoning"],
        **fields,
    }


class Provider(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/api/v1"
        self.lock = threading.Lock()
        self.endpoints = {model: [endpoint()] for model in (ENGINEER, BACKUP, FALSIFIER, REVIEWER)}
        self.pages = {"/key": Raw(200, {"data": {"limit_remaining": None}})}
        self.requests, self.lookups, self.keys = [], [], set()
        self.bill = Decimal(0)
        self.at_once = self.most_at_once = 0
        self._scripts = {}
        self.script(FALSIFIER, envelope("survive", cases=[]))
        self.script(REVIEWER, envelope("approve"))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, model, *replies):
        """Used in order, and the last for ever. A function is given the request."""
        self.endpoints.setdefault(model, [endpoint()])
        self._scripts[model] = list(replies)

    def sent_to(self, model):
        return [request for request in self.requests if request["model"] == model]

    def look_up(self, path):
        self.lookups.append(path)
        model = path.removeprefix("/models/").removesuffix("/endpoints")
        if path in self.pages:
            return self.pages[path]
        if path == "/models":
            return Raw(200, {"data": [{"id": name} for name in self.endpoints]})
        return (
            Raw(200, {"data": {"endpoints": self.endpoints[model]}}) if model in self.endpoints else Raw(404)
        )

    def next_reply(self, request):
        with self.lock:
            self.requests.append(request)
            script = self._scripts[request["model"]]
            reply = script.pop(0) if len(script) > 1 else script[0]
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Says | Raw) else Says(reply)

    def charge(self, request, says):
        read = len(prompt_of(request)) // 4
        written = min(says.output_tokens, request.get("max_tokens") or request["max_completion_tokens"])
        cost = read * INPUT + written * OUTPUT + says.surcharge
        with self.lock:
            self.bill += cost
        text = says.content if isinstance(says.content, str | None) else json.dumps(says.content)
        usage = {"prompt_tokens": read, "completion_tokens": written} if "tokens" in says.reports else {}
        usage |= {"cost": float(cost)} if "cost" in says.reports else {}
        choice = {"message": {"content": text}, "finish_reason": says.finish}
        return {"id": "gen-1", "model": says.model or request["model"], "choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._send(self.server.look_up(self.path.removeprefix("/api/v1")))

    def do_POST(self):
        server, length = self.server, int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        server.keys.add(self.headers["authorization"])
        reply = server.next_reply(request := json.loads(body))
        if isinstance(reply, Raw):
            return self._send(reply)
        document = server.charge(request, reply)
        self._think(reply.delay)
        if reply.breaks:
            raise ConnectionError
        return self._drip() if reply.drips else self._send(Raw(200, document))

    def _think(self, seconds):
        server = self.server
        with server.lock:
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        time.sleep(seconds)
        with server.lock:
            server.at_once -= 1

    def _drip(self):
        self.send_response(200)
        self.end_headers()
        while True:
            self.wfile.write(b" ")
            time.sleep(0.05)

    def _send(self, raw):
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        for name, value in {"content-length": len(body), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
