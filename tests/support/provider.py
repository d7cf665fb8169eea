"""A scripted provider on loopback that keeps its own bill. It is OpenRouter, and the vendors too."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import unquote

from tests.support.formats import Tool, Turn, as_sent, output_limit, prompt_of, steps_of, wire_at
from tests.support.signatures import Signatures

KEY = "dummy-key-0123456789"
INPUT = Decimal("0.000001")
OUTPUT = Decimal("0.00001")
ENGINEER = "acme/builder"
BACKUP = "bolt/backup"
FALSIFIER = "crux/doubter"
REVIEWER = "dune/judge"


def envelope(decision, **fields):
    evidence = [{"kind": "argument", "ref": "", "text": "It follows."}]
    return {"decision": decision, "why": f"I {decision}.", "evidence": evidence, **fields}


ABSTAIN = envelope("abstain")


def finish(decision, **fields):
    """The tool call that ends a role's turns with this envelope."""
    return Tool("finish", envelope(decision, **fields))


class HeldReply:
    def __init__(self, reply=ABSTAIN):
        self.arrived = threading.Event()
        self.release = threading.Event()
        self._reply = reply

    def __call__(self, _):
        self.arrived.set()
        self.release.wait(60)
        return self._reply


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
    """Bills the call, then closes the connection. A stream gets as far as its first event."""
    pause: threading.Event | None = None
    """A stream waits for this after its first event."""
    drips: bool = False
    """Bills the call, then sends white space, or a stream's comments, for as long as anyone listens."""
    whole: bool = False
    """Answers with one JSON body, even if a stream was asked for."""
    upstream: str | None = None
    """The host that OpenRouter says has answered."""


@dataclass
class Raw:
    """A reply that is not billed."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted"}})
    headers: dict = field(default_factory=dict)
    reason: str | None = None


def streamed(*events, headers=None):
    """A 200 that is a stream of these events, and is not billed."""
    body = b"".join(map(as_sent, events))
    return Raw(200, body, {"content-type": "text/event-stream", **(headers or {})})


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
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.url = f"{self.origin}/api/v1"
        self.lock = threading.Lock()
        self.endpoints = {model: [endpoint()] for model in (ENGINEER, BACKUP, FALSIFIER, REVIEWER)}
        self.pages = {"/key": Raw(200, {"data": {"limit_remaining": None}})}
        self.requests = []
        self.lookups = []
        self.keys = set()
        self.others = []
        """What was posted to any path but a model's."""
        self.bill = Decimal(0)
        self.at_once = self.most_at_once = 0
        self.refused = []
        """Why each conversation that had been tampered with got a 400."""
        self._signatures = Signatures()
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

    def script_turns(self, model, *replies):
        """Like `script`, for a model whose endpoints take tools. A reply may be a `Tool`, or a list."""
        self.script(model, *replies)
        for entry in self.endpoints[model]:
            entry["supported_parameters"] = [*entry["supported_parameters"], "tools"]

    def sent_to(self, model):
        return [request for request in self.requests if request["model"] == model]

    def look_up(self, path):
        self.lookups.append(path)
        model = unquote(path).removeprefix("/models/").removesuffix("/endpoints")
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
            if fault := self._signatures.fault_in(request):
                self.refused.append(fault)
                return Raw(400, {"error": {"message": fault}})
            script = self._scripts.get(request["model"], [Raw(404)])
            reply = script.pop(0) if len(script) > 1 else script[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Raw) and reply.status == 200:
            self._signatures.sign(request, has_reasoning=False)
        return reply if isinstance(reply, Says | Raw) else Says(reply)

    def charge(self, request, says, tells_cost):
        read = max(len(prompt_of(request)) // 4, 1)
        written = min(says.output_tokens, output_limit(request) or says.output_tokens)
        cost = read * INPUT + written * OUTPUT + says.surcharge
        with self.lock:
            self.bill += cost
        content = says.content
        if not (isinstance(content, str | None) or steps_of(content)):
            content = json.dumps(content)
        tokens = (read, written) if "tokens" in says.reports else None
        told = float(cost) if tells_cost and "cost" in says.reports else None
        # Its own place in the list, so that requests that arrive together get different ids.
        number = next(n for n in range(len(self.requests), 0, -1) if self.requests[n - 1] is request)
        model = says.model or request["model"]
        signature = self._signatures.sign(request, has_reasoning=bool(content) and says.finish == "stop")
        return Turn(number, model, content, says.finish, tokens, told, signature, says.upstream)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._send(self.server.look_up(self.path.removeprefix("/api/v1").partition("?")[0]))

    def do_POST(self):
        server = self.server
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        path = self.path.partition("?")[0]
        request = json.loads(body)
        server.keys |= {self.headers.get(name) for name in ("authorization", "x-api-key", "x-goog-api-key")}
        server.keys.discard(None)
        if not (api_format := wire_at(path)):
            server.others.append(request)
            return self._send(server.look_up(path.removeprefix("/api/v1")))
        request.setdefault("model", path.rpartition("/")[2].partition(":")[0])
        if isinstance(reply := server.next_reply(request), Raw):
            return self._send(reply)
        is_openrouter = path.startswith("/api/")
        whole, events = api_format(server.charge(request, reply, tells_cost=is_openrouter))
        headers = {"x-generation-id": whole["id"]} if is_openrouter and "id" in whole else {}
        self._think(reply.delay)
        if (request.get("stream") or ":stream" in path) and not reply.whole:
            return self._stream(events, reply, headers)
        if reply.breaks:
            raise ConnectionError
        return self._drip() if reply.drips else self._send(Raw(200, whole, headers))

    def _stream(self, events, says, headers):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        while says.drips:
            self._send_chunk(b": PROCESSING\n\n")
            time.sleep(0.05)
        for chunk in (*map(as_sent, events), b""):
            self._send_chunk(chunk)
            if says.breaks:
                raise ConnectionError
            assert not says.pause or says.pause.wait(60)

    def _send_chunk(self, chunk):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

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
        self.send_response(raw.status, raw.reason)
        for name, value in {"content-length": len(body), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
