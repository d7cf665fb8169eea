"""Choosing the name for a request's output limit, which decides the endpoints that can serve it.

Some endpoints take only `max_tokens`, and some only `max_completion_tokens`. OpenRouter passes over those
that do not take the name that was sent, so no one request can reach both kinds.
"""

import asyncio
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import get_args

from harness.adapters.http.openrouter.endpoints import Endpoint
from harness.adapters.links import Link, OutputLimitField

_AVOID_SECONDS = 600


@dataclass(frozen=True)
class LimitChoice:
    """A name for the output limit, and the endpoints that take it."""

    field: OutputLimitField
    endpoints: list[Endpoint]
    has_alternative: bool = False
    """Whether the other name reaches more endpoints, and has not failed of late."""


class LimitFields:
    """Chooses between the two names, and avoids for a while one whose endpoints could not serve."""

    def __init__(self, usual_field: OutputLimitField) -> None:
        self._usual_field = usual_field
        self._avoided_until: dict[tuple[str, OutputLimitField], float] = {}

    def choose(self, link: Link, endpoints: list[Endpoint]) -> LimitChoice:
        """Choose a name that every endpoint takes, or else the one for the pin's first or the cheapest."""
        fields: list[OutputLimitField] = sorted(
            get_args(OutputLimitField), key=lambda field: field != self._usual_field
        )
        takers = {field: [endpoint for endpoint in endpoints if endpoint.supports(field)] for field in fields}
        for field in fields:
            if takers[field] and all(taker in takers[field] for group in takers.values() for taker in group):
                return LimitChoice(field, takers[field])
        if not any(takers.values()):
            return LimitChoice(self._usual_field, endpoints)

        def rank(field: OutputLimitField) -> tuple[float, tuple[int, Decimal]]:
            best = min(_preference(link, endpoint) for endpoint in takers[field])
            return self._seconds_avoided(link.model, field), best

        chosen, other = sorted(fields, key=rank)
        return LimitChoice(chosen, takers[chosen], not self._seconds_avoided(link.model, other))

    def avoid(self, model: str, field: OutputLimitField) -> None:
        """Note that no endpoint that takes this name served a request."""
        self._avoided_until[model, field] = asyncio.get_running_loop().time() + _AVOID_SECONDS

    def _seconds_avoided(self, model: str, field: OutputLimitField) -> float:
        until = self._avoided_until.get((model, field), -math.inf)
        return max(until - asyncio.get_running_loop().time(), 0)


def _preference(link: Link, endpoint: Endpoint) -> tuple[int, Decimal]:
    """Order endpoints by their place in the link's pin, and then by price."""
    place = next((index for index, slug in enumerate(link.pin) if endpoint.matches_pin(slug)), 0)
    return place, endpoint.pricing.completion or Decimal(0)
