"""A stand-in for OpenRouter that plays a night's faults, and keeps its own bill for each generation."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.soak.episodes import Episodes
from tests.soak.models import Models, schema_of
from tests.support.formats import Turn, as_sent, chat, output_limit, prompt_of
from tests.support.provider import INPUT, OUTPUT, endpoint

_UPSTREAMS = {"first": "First", "second": "Second"}
_SECONDS_BETWEEN_COMMENTS = 60
_SECONDS_UNTIL_RECORDED = 30
_SECONDS_TO_RECONNECT = 40


@dataclass(kw_only=True)
class Generation:
    """One request that reached a model."""

    number: int
    request: dict
    cost: Decimal = Decimal(0)
    is_id_sent: bool = False
    ended_at: float | None = None

    @property
    def id(self):
        return f"gen-{self.number}"

    @property
    def input_tokens(self):
        return len(prompt_of(self.request)) // 4


class NightServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, random, clock, model_names, ledger_total):
        """`ledger_total` gives what the ledger has spent and holds, to check at every charge."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/api/v1"
        self.random = random
        self.clock = clock
        self.model_names = model_names
        self.episodes = Episodes(random)
        self.models = Models(random)
        self.generations = []
        self.requests_into_silence = 0
        self.worst_shortfall = Decimal(0)
        """The most by which the ledger was ever under the bill."""
        self.lock = threading.RLock()
        self._ledger_total = ledger_total
        self._suspended_by = None
        self._offline_until = 0

    @property
    def bill(self):
        return sum(generation.cost for generation in self.generations)

    def trouble(self):
        """Return the kind of the current episode, or None."""
        with self.lock:
            episode = self.episodes.current()
            if episode and episode.kind == "suspend" and episode is not self._suspended_by:
                self._suspended_by = episode
                self.clock.jump(episode.seconds, is_sleep=self.random.random() < 0.5)
                self._offline_until = time.time() + _SECONDS_TO_RECONNECT
            if time.time() < self._offline_until:
                return "network"
            return episode.kind if episode else None

    def begin(self, request):
        with self.lock:
            self.generations.append(Generation(number=len(self.generations), request=request))
            return self.generations[-1]

    def charge(self, generation, output_tokens):
        with self.lock:
            generation.cost = generation.input_tokens * INPUT + output_tokens * OUTPUT
            self.worst_shortfall = max(self.worst_shortfall, self.bill - self._ledger_total())

    def page(self, url):
        """Return the status and the `data` of a page that costs nothing."""
        path = unquote(url.path).removeprefix("/api/v1")
        if path == "/key":
            return 200, {"limit_remaining": None}
        if path == "/models":
            return 200, [{"id": name} for name in self.model_names]
        if path == "/generation":
            generation = self.generations[int(parse_qs(url.query)["id"][0].removeprefix("gen-"))]
            if generation.ended_at is None or time.time() < generation.ended_at + _SECONDS_UNTIL_RECORDED:
                return 404, None
            return 200, {"id": generation.id, "total_cost": float(generation.cost)}
        return 200, {"endpoints": [endpoint(tag, provider_name=name) for tag, name in _UPSTREAMS.items()]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        trouble = self.server.trouble()
        if trouble == "network":
            raise ConnectionError
        status, data = (503, None) if trouble == "503" else self.server.page(urlsplit(self.path))
        self._send(status, {"data": data} if status == 200 else {"error": {"message": "not now"}})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        trouble = self.server.trouble()
        if trouble == "network":
            raise ConnectionError
        if self._turn_away(request, trouble):
            return
        generation = self.server.begin(request)
        try:
            self._generate(generation, trouble)
        finally:
            generation.ended_at = time.time()

    def _turn_away(self, request, trouble):
        """Send the error status that the trouble calls for, if any. None of these is billed."""
        chance = self.server.random.random()
        if trouble == "503" or (trouble == "reviewer_down" and "-sol" in request["model"]):
            self._send_error(503, "No healthy upstream")
        elif trouble == "rate_limit_storm" and chance < 0.85:
            headers = {"retry-after": self.server.random.choice([2, 45, 400])} if chance < 0.4 else {}
            self._send_error(429, "Rate limit exceeded", headers)
        elif trouble == "402":
            self._send_error(402, "This request requires more credits. You can only afford 12 tokens")
        elif trouble == "upstream_400" and _may_use("first", request):
            self._send_error(
                400, "Provider returned error", metadata={"provider_name": "First", "raw": "No."}
            )
        else:
            return False
        return True

    def _generate(self, generation, trouble):
        server = self.server
        request = generation.request
        tokens = min(server.models.output_tokens(request, server.episodes.are_over), output_limit(request))
        if trouble == "silent":
            self._stay_silent(generation)
            return
        self._begin_stream(generation)
        if trouble == "error_in_200":
            error = {"code": server.random.choice([429, 502]), "message": "The upstream failed"}
            self._end_stream({"id": generation.id, "error": error, "choices": []})
            return

        # A request that the client abandons runs on, so it is billed before it is answered.
        server.charge(generation, tokens // 10 if trouble == "cut" else tokens)
        if trouble == "cut":
            self._send_event({"id": generation.id, "choices": [{"index": 0, "delta": {"content": "{"}}]})
            raise ConnectionError
        self._think(server.models.seconds_to_think(request))

        with server.lock:
            is_refused = server.models.refuses(request)
            reply, gain = ("", None) if is_refused else server.models.reply_to(request)
        content = reply if isinstance(reply, str) else json.dumps(reply)
        finish = "content_filter" if is_refused else "stop"
        usage = (generation.input_tokens, tokens)
        _, events = chat(
            Turn(generation.number, request["model"], content, finish, usage, float(generation.cost))
        )
        self._end_stream(*events)
        if gain:
            server.models.gains.append(gain)
        if schema_of(request) == "Proposal":
            server.episodes.count_answer()

    def _stay_silent(self, generation):
        """Say nothing more until the client has given up. Half such requests have been given an id."""
        server = self.server
        server.requests_into_silence += schema_of(generation.request) is not None
        if server.random.random() < 0.5:
            self._begin_stream(generation)
            server.charge(generation, 0)
        self.rfile.read(1)
        raise ConnectionError

    def _think(self, seconds):
        """Send a comment now and then, as OpenRouter does. A lost network or a silence ends it."""
        done_at = time.time() + seconds
        while time.time() < done_at:
            wake_at = min(time.time() + _SECONDS_BETWEEN_COMMENTS, done_at)
            self.server.clock.wait_until(lambda at=wake_at: time.time() >= at)
            trouble = self.server.trouble()
            if trouble == "silent":
                self.rfile.read(1)
            if trouble in ("network", "silent"):
                raise ConnectionError
            self._send_chunk(b": PROCESSING\n\n")

    def _begin_stream(self, generation):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("x-generation-id", generation.id)
        self.end_headers()
        generation.is_id_sent = True

    def _end_stream(self, *events):
        for event in events:
            self._send_event(event)
        self._send_chunk(b"")

    def _send_event(self, event):
        self._send_chunk(as_sent(event))

    def _send_chunk(self, chunk):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _send_error(self, status, message, headers=None, **fields):
        self._send(status, {"error": {"code": status, "message": message, **fields}}, headers)

    def _send(self, status, document, headers=None):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"content-length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _may_use(upstream, request):
    routing = request["provider"]
    return upstream in routing.get("only", [upstream]) and upstream not in routing.get("ignore", [])
