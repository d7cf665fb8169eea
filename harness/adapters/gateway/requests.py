"""The gateway's side of HTTP: what it takes from a program's request, and the form of its answers."""

from collections.abc import Mapping
from urllib.parse import urlencode

from starlette.requests import Request as Incoming
from starlette.responses import JSONResponse, Response

from harness.adapters.http.client import ProviderRequest
from harness.adapters.http.exchange import MAX_NESTING, Document, Exchange, parse_json
from harness.errors import BadRequestError, HarnessError, TransientError, UnavailableError

MAX_REQUEST_BYTES = 32_000_000
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_HEADERS_UP = ("anthropic-", "openai-beta", "originator", "session-id", "user-agent", "x-codex-", "x-openai-")
_HEADERS_DOWN = (
    "content-type",
    "request-id",
    "retry-after",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
)
_ERROR_TYPES = {401: "authentication_error", 402: "billing_error", 404: "not_found_error", 502: "api_error"}


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def response(self) -> Response:
        kind = _ERROR_TYPES.get(self.status, "invalid_request_error")
        error = {"type": kind, "code": self.status, "message": f"harness: {self}"}
        headers = {} if self.status == 502 else {"x-should-retry": "false"}
        return JSONResponse({"type": "error", "error": error}, self.status, headers)


def refusal_for(error: HarnessError) -> RefusedError:
    if isinstance(error, TransientError):
        return RefusedError(502, str(error))
    # 402 is the one status that stops every CLI at once.
    return RefusedError(400 if isinstance(error, UnavailableError | BadRequestError) else 402, str(error))


def keys_in(incoming: Incoming) -> list[str]:
    in_headers = (incoming.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS)
    return [*in_headers, incoming.query_params.get("key", "")]


async def onward(incoming: Incoming, path: str) -> ProviderRequest:
    """As the provider will get it, less the token."""
    query = urlencode([pair for pair in incoming.query_params.multi_items() if pair[0] != "key"])
    body = await _read_body(incoming) if incoming.method == "POST" else None
    return ProviderRequest(f"{path}?{query}" if query else path, body, _only(_HEADERS_UP, incoming.headers))


def parse_body(body: bytes) -> Document:
    if not isinstance(parsed := parse_json(body, fractions=float), dict):
        raise RefusedError(
            400, f"the request must be a JSON object, uncompressed and at most {MAX_NESTING} deep"
        )
    return parsed


def headers_of(exchange: Exchange) -> dict[str, str]:
    return _only(_HEADERS_DOWN, exchange.headers)


def as_response(exchange: Exchange) -> Response:
    return Response(exchange.body, exchange.status or 502, headers_of(exchange))


def _only(prefixes: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.startswith(prefixes) and value.isascii()}


async def _read_body(incoming: Incoming) -> bytes:
    body = bytearray()
    async for chunk in incoming.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise RefusedError(413, f"the request is over the limit of {MAX_REQUEST_BYTES:,} bytes")
    return bytes(body)
