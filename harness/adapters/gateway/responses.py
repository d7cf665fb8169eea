"""The gateway's responses to a program: the provider's own, whole or streamed, or a refusal."""

from collections.abc import Callable

from starlette.responses import JSONResponse, Response
from starlette.types import Send

from harness.adapters.gateway.headers import response_headers
from harness.adapters.http.events import StreamLine
from harness.adapters.http.exchange import Exchange
from harness.errors import BadRequestError, HarnessError, TransientError, UnavailableError

_ERROR_TYPES = {401: "authentication_error", 402: "billing_error", 404: "not_found_error", 502: "api_error"}


class RefusedError(Exception):
    """The gateway answers this request itself, with an error status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def response(self) -> Response:
        """The error as JSON, in a shape that every vendor's client library can read."""
        error = {
            "type": _ERROR_TYPES.get(self.status, "invalid_request_error"),
            "code": self.status,
            "message": f"harness: {self}",
        }
        headers = {} if self.status == 502 else {"x-should-retry": "false"}
        return JSONResponse({"type": "error", "error": error}, self.status, headers)


def refusal_for(error: HarnessError) -> RefusedError:
    """Choose the status that tells a program of one of our errors."""
    if isinstance(error, TransientError):
        return RefusedError(502, str(error))
    if isinstance(error, UnavailableError | BadRequestError):
        return RefusedError(400, str(error))
    return RefusedError(402, str(error))  # the one status that stops every CLI at once


def whole_response(exchange: Exchange) -> Response:
    """Make the response that passes on all that the provider answered."""
    return Response(exchange.body, exchange.status or 502, response_headers(exchange.headers))


class StreamRelay:
    """Passes a provider's event stream on to the program as it arrives."""

    def __init__(self, exchange: Exchange, send: Send, is_hidden: Callable[[object], bool]) -> None:
        """`is_hidden` picks out the usage events that the program did not ask for."""
        self.started = False
        self._exchange = exchange
        self._send = send
        self._is_hidden = is_hidden

    async def forward(self, lines: list[StreamLine]) -> None:
        """Send the next whole lines, after the status and headers if these are the first."""
        if not self.started:
            self.started = True
            await self._send_head()
        body = b"".join(line.raw for line in lines if not (line.event and self._is_hidden(line.event)))
        await self._send({"type": "http.response.body", "body": body, "more_body": True})

    async def end(self) -> None:
        """Tell the program that the stream is complete."""
        await self._send({"type": "http.response.body"})

    async def _send_head(self) -> None:
        headers = response_headers(self._exchange.headers)
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": self._exchange.status, "headers": encoded})
