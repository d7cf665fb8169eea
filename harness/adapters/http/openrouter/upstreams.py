"""Keeping a conversation on the host behind OpenRouter that gave its last turn.

That host has the conversation in its cache, and has counted its tokens. Gemini's hosts also refuse each
other's thought signatures, so a conversation with Gemini cannot move. Any other moves on when its host fails.
"""

import asyncio
import math

from harness.adapters.http.openrouter.endpoints import Endpoint
from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest
from harness.errors import BadRequestError

_AVOID_SECONDS = 600


class Upstreams:
    """Holds conversations to their hosts, and remembers for a while which hosts have failed."""

    def __init__(self) -> None:
        self._avoided_until: dict[tuple[str, str], float] = {}

    def hold(self, link: Link, request: ModelRequest, endpoints: list[Endpoint]) -> list[Endpoint] | None:
        """Return those of the endpoints that are the last turn's host's. None if another host may answer."""
        if not request.turns:
            return None
        upstream = request.turns[-1].reply.upstream
        if not upstream:
            return endpoints if len({endpoint.host for endpoint in endpoints}) == 1 else None
        held = [endpoint for endpoint in endpoints if endpoint.is_hosted_by(upstream)]
        if "/gemini" not in link.model:
            may_leave = self._is_avoided(link.model, upstream) and len(held) < len(endpoints)
            return held if held and not may_leave else None
        # The catalogue may not name its hosts, and then there is no way to choose one.
        if not held and all(endpoint.provider_name for endpoint in endpoints):
            raise BadRequestError(f"{upstream} signed the conversation so far, and cannot take its next turn")
        return held or None

    def note_failure(self, model: str, request: ModelRequest) -> None:
        """Note that a request failed, so that its next try is not held to the same host."""
        if request.turns and (upstream := request.turns[-1].reply.upstream):
            self._avoided_until[model, upstream] = asyncio.get_running_loop().time() + _AVOID_SECONDS

    def note_answer(self, model: str, upstream: str | None) -> None:
        """Note that a host has answered, so that conversations stay on it again."""
        self._avoided_until.pop((model, upstream or ""), None)

    def _is_avoided(self, model: str, upstream: str) -> bool:
        return asyncio.get_running_loop().time() < self._avoided_until.get((model, upstream), -math.inf)
