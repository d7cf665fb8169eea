"""Who may open the dashboard: a browser on this machine, which needs the token for the private view."""

import secrets

from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.status import HTTP_403_FORBIDDEN
from starlette.types import ASGIApp, Receive, Scope, Send

SECURITY_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",  # the address holds the token
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_REFUSAL = (
    "This dashboard is private. Open the whole address that `harness dashboard` printed, "
    "with its ?token=. Each start prints a new one.\n"
)


class _RequireToken:
    """Middleware that refuses every request whose address lacks the token.

    The token is never put in a cookie: a browser sends those to every port, and so to other users' servers.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered_token = Request(scope).query_params.get("token", "")
        if secrets.compare_digest(offered_token.encode(), self._token):
            await self._app(scope, receive, send)
        else:
            refusal = PlainTextResponse(_REFUSAL, status_code=HTTP_403_FORBIDDEN, headers=SECURITY_HEADERS)
            await refusal(scope, receive, send)


def access_middleware(token: str | None) -> list[Middleware]:
    """Return the checks that every request must pass. With no token, only the host is checked."""
    # Without this, a web page could read the dashboard by pointing a name of its own at this machine.
    checks = [Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False)]
    if token is not None:
        checks.append(Middleware(_RequireToken, token))
    return checks
