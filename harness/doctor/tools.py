"""Saying which links and roles get tools, and why the others give a single reply."""

from typing import Any

from harness.adapters.links import Link
from harness.adapters.protocol import ProbeResult
from harness.agent.agent import may_use_tools
from harness.agent.allowance import max_turns_of
from harness.agent.tools import tools_of
from harness.contracts.contract import Contract
from harness.routing.table import RouteTable


def turns_on(table: RouteTable, contract: Contract[Any], probe: object) -> int:
    """The most turns that a role gets on the link with this probe. With 1, it gives a single reply."""
    if isinstance(probe, ProbeResult) and probe.takes_tools and may_use_tools(contract, table):
        return max_turns_of(contract, table.routes[contract.role])
    return 1


def describe_link_tools(table: RouteTable, link: Link, probe: ProbeResult) -> str:
    if link.provider in table.clis:
        return "uses its own tools"
    if probe.takes_tools:
        return "takes tools"
    if table.providers[link.provider].tools:
        return f"gives a single reply, as {link.provider} does not list tools for it"
    return f"gives a single reply, as [providers.{link.provider}] does not have tools = true"


def describe_role_tools(table: RouteTable, contract: Contract[Any], link: Link, probe: object) -> str:
    """Say how a role would work on one of its links."""
    route = table.routes[contract.role]
    tools = tools_of(contract, route)
    if link.provider in table.clis:
        return "with the agent's own tools"
    if (turns := turns_on(table, contract, probe)) > 1:
        return f"up to {turns} turns with {', '.join(tools)}"
    if not tools:
        return "a single reply, as the role has no tools"
    if max_turns_of(contract, route) == 1:
        return "a single reply, as max_turns is 1"
    return "a single reply, as that link takes no tools"
