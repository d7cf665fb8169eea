"""Reading a program's request to the gateway: its key, its body, and the parts that go on to the provider."""

from urllib.parse import urlencode

from starlette.requests import Request

from harness.adapters.documents import MAX_NESTING, Document, parse_json
from harness.adapters.gateway.headers import request_headers
from harness.adapters.gateway.responses import RefusedError
from harness.adapters.http.client import ProviderRequest

MAX_REQUEST_BYTES = 32_000_000
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_KEY_PARAMETER = "key"


def keys_in(incoming: Request) -> list[str]:
    """Return what the request holds in each place where some API takes its key."""
    keys = [incoming.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS]
    keys.append(incoming.query_params.get(_KEY_PARAMETER, ""))
    return keys


async def to_provider_request(incoming: Request, path: str) -> ProviderRequest:
    """Make the request that the provider will get, which never holds the gateway's token."""
    parameters = [pair for pair in incoming.query_params.multi_items() if pair[0] != _KEY_PARAMETER]
    if parameters:
        path = f"{path}?{urlencode(parameters)}"
    body = await _read_body(incoming) if incoming.method == "POST" else None
    return ProviderRequest(path, body, request_headers(incoming.headers))


def parse_body(body: bytes) -> Document:
    """Parse a request's body, or refuse the request if that is not a JSON object."""
    parsed = parse_json(body, fractions=float)
    if not isinstance(parsed, dict):
        message = f"the request must be a JSON object, uncompressed and at most {MAX_NESTING} deep"
        raise RefusedError(400, message)
    return parsed


async def _read_body(incoming: Request) -> bytes:
    body = bytearray()
    async for chunk in incoming.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise RefusedError(413, f"the request is over the limit of {MAX_REQUEST_BYTES:,} bytes")
    return bytes(body)
