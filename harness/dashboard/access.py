"""Who may use the dashboard: a browser on this machine, which needs the token for the private view.

The token is never put in a cookie: a browser sends those to every port, and so to other users' servers, and
with requests that other sites make. Our script keeps it, and sends it in a header.
"""

import secrets

from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.status import HTTP_403_FORBIDDEN
from starlette.types import ASGIApp, Receive, Scope, Send

from harness.dashboard.rendering import content_security_policy, locked_document

_REFUSAL = (
    "This dashboard is private. Open the whole address that `harness dashboard` printed, "
    "with its ?token=. Each start prints a new one.\n"
)


def security_headers(*, is_public: bool) -> dict[str, str]:
    return {
        "cache-control": "no-store",
        "content-security-policy": content_security_policy(is_public=is_public),
        "cross-origin-opener-policy": "same-origin",
        "referrer-policy": "no-referrer",  # the first address holds the token
        "x-content-type-options": "nosniff",
        "x-frame-options": "DENY",
    }


def access_middleware(token: str | None) -> list[Middleware]:
    """Return the checks that every request must pass. With no token, only the host is checked."""
    # Without this, a web page could read the dashboard by pointing a name of its own at this machine.
    checks = [Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False)]
    if token is not None:
        checks.append(Middleware(_RequireToken, token))
    return checks


def may_act(request: Request) -> bool:
    """Say whether a request that has the token may also change something.

    A form on another site cannot set a header, and a script there needs our consent, which we never give.
    """
    own_origin = f"http://{request.headers['host']}"
    return bool(_bearer_token(request)) and request.headers.get("origin", own_origin) == own_origin


class _RequireToken:
    """Middleware that refuses every request that has the token neither in a header nor in its address."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        offered_token = _bearer_token(request) or request.query_params.get("token", "")
        if secrets.compare_digest(offered_token.encode(), self._token):
            await self._app(scope, receive, send)
        else:
            await _refusal(request)(scope, receive, send)


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _refusal(request: Request) -> Response:
    """Refuse a request. A browser gets an empty page, whose script asks again with the token that it has."""
    headers = security_headers(is_public=False)
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(locked_document(), HTTP_403_FORBIDDEN, headers)
    return PlainTextResponse(_REFUSAL, HTTP_403_FORBIDDEN, headers)
