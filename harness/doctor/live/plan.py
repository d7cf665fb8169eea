"""Planning the live check: which small requests to send, and in which order."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest
from harness.adapters.protocol import ProbeResult
from harness.agent.tools import tools_of
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import CORE_ROLES
from harness.doctor.live.round_trip import first_turn
from harness.doctor.probes import Probes
from harness.doctor.tools import turns_on
from harness.errors import NotSetUpError
from harness.routing.call import CallState
from harness.routing.table import RouteTable
from harness.spend.prices import FREE

# OpenRouter gives some Claude models 1,024 tokens to think at the least, and the limit must be above that.
_OUTPUT_TOKENS = 1100
_TIMEOUT_SECONDS = 60

# It has a cached part, so that the request is marked for the prompt cache as a run's is.
_BRIEF = Brief(
    cached_prefix="This is a test of the connection. There is no task, and there are no files.\n",
    body=(
        "Give the shortest valid reply at once, and use no tool that the reply does not need. If it has a "
        "decision, take the one that needs least. If it needs evidence, give one item of the kind argument.\n"
    ),
)
_TOOLS_BRIEF = Brief(
    cached_prefix="This is a test of the connection. There is no task.\n",
    body=(
        "First call one tool other than finish, such as read with the path `.`, and wait for its result. "
        "Then call finish with the shortest valid answer. If that has a decision, take the one that needs "
        "least. If it needs evidence, give one item of the kind argument.\n"
    ),
)
_IMAGE_BRIEF = Brief(body="A grey square.")


@dataclass(frozen=True, kw_only=True)
class LiveRequest:
    """The smallest request that one role can send to one of its links."""

    link: Link
    call: CallState[Any]
    is_agent: bool
    is_unmetered: bool
    has_tools: bool
    is_fallback: bool
    """Whether the role would try another link first."""

    @property
    def role(self) -> str:
        return self.call.contract.role

    def next_opening(self) -> ModelRequest:
        """The first request of its next attempt."""
        return first_turn(self.call, self.link) if self.has_tools else self.call.request_for(self.link)

    @property
    def settings(self) -> Hashable:
        """What a provider could accept or refuse. Of the requests that agree on this, one is sent."""
        request = self.call.request
        # Only an agent is run differently when it may write.
        mode = request.mode if self.is_agent else request.mode == "web"
        tools = tuple(tools_of(self.call.contract, self.call.route)) if self.has_tools else ()
        return (self.link, json.dumps(request.schema), mode, request.wants_image, tools)


def plan_requests(
    table: RouteTable, contracts: Mapping[str, Contract[Any]], probes: Probes
) -> list[LiveRequest]:
    """List a request for each role and each of its links that is set up, in the table's order."""
    requests = []
    for role, route in table.routes.items():
        links = dict.fromkeys((*route.chain, *route.alternative))
        set_up = [link for link in links if not isinstance(probes[link], NotSetUpError)]
        passed = [link for link in set_up if isinstance(probes[link], ProbeResult)]
        for number, link in enumerate(set_up, start=1):
            has_tools = turns_on(table, contracts[role], probes[link]) > 1
            request = LiveRequest(
                link=link,
                call=_small_call(table, contracts[role], link, step=f"{role}/{number}", has_tools=has_tools),
                has_tools=has_tools,
                is_agent=link.provider in table.clis,
                is_unmetered=table.billed_by(link) is None,
                is_fallback=link not in passed[:1],
            )
            requests.append(request)
    return requests


def priority(request: LiveRequest) -> tuple[bool, ...]:
    """The key to sort requests by, so that the cap goes first to what a run would use first."""
    return (
        not request.call.contract.is_research,
        request.is_fallback,
        not (request.role in CORE_ROLES or request.call.route.is_engineer),
        request.is_agent or request.call.request.wants_image,
    )


def _small_call(
    table: RouteTable, contract: Contract[Any], link: Link, *, step: str, has_tools: bool
) -> CallState[Any]:
    """The role's own call, with a short brief and lower limits."""
    route = table.routes[contract.role]
    route = replace(route, max_output_tokens=min(route.max_output_tokens, _OUTPUT_TOKENS))
    api = table.providers.get(link.provider)
    # An agent has a program to start, and a local server has a model to load.
    if api and api.declared_rates(link.model) != FREE:
        route = replace(route, timeout_seconds=min(route.timeout_seconds, _TIMEOUT_SECONDS))
    brief = _TOOLS_BRIEF if has_tools else _BRIEF
    if contract.policy.output == "image":
        brief = _IMAGE_BRIEF
    return CallState(contract=contract, route=route, brief=brief, step=step)
