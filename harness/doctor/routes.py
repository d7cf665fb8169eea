"""Checks of a route table's links, and of whether each route has a link that works."""

from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from harness.adapters.links import Link
from harness.adapters.protocol import ProbeResult
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import CORE_ROLES
from harness.doctor.check import Check
from harness.doctor.probes import Probes
from harness.doctor.tools import describe_link_tools, describe_role_tools
from harness.errors import LinkError, NotSetUpError
from harness.ledger import latency
from harness.ledger.store import Ledger
from harness.routing.fixes import editable_table, fix_for
from harness.routing.policies import independent, likely_authors, usable_links
from harness.routing.table import RouteTable
from harness.spend.prices import FREE, PER_MILLION, Rates

# A retirement that is further off than this asks nothing of the user yet.
_RETIREMENT_NOTICE = timedelta(days=365)


def check_links(table: RouteTable, probes: Probes) -> list[Check]:
    """Check each link. One that is not set up is left out, since its provider's check says so."""
    checks = []
    for link, result in probes.items():
        if not isinstance(result, NotSetUpError):
            checks.append(_check_link(table, link, result))
        if isinstance(result, ProbeResult) and (detail := _describe_retirement(result)):
            fix = f"name a newer model in {editable_table(table)}"
            checks.append(Check(section="link", name=str(link), status="warning", detail=detail, fix=fix))
    return list(dict.fromkeys(checks))  # links that differ only in their settings can give the same check


def check_route(table: RouteTable, contract: Contract[Any], probes: Probes, ledger: Ledger | None) -> Check:
    """Say which link would answer for a role, with which tools, and how long its recent replies took."""
    role = contract.role
    route = table.routes[role]
    check = partial(Check, section="route", name=role)
    works = partial(_works, probes)
    usable = usable_links(table, contract, works)
    if not usable:
        first_link = route.chain[0]
        result = probes[first_link]
        if isinstance(result, ProbeResult):
            fix = "add a link from another vendor"
        elif isinstance(result, NotSetUpError):
            fix = f"set up a link, such as {first_link}: {result}"
        else:
            fix = fix_for(table, first_link, result)
        engineers_links = (link for name in table.engineers for link in table.routes[name].chain)
        if route.is_engineer and any(map(works, engineers_links)):
            return check(status="warning", detail="no link works, so a run uses the other engineers", fix=fix)
        is_needed = role in CORE_ROLES or route.is_engineer
        return check(status="problem" if is_needed else "absent", detail="no link works", fix=fix)
    for author_role, author in likely_authors(table, contract, works).items():
        if not any(independent(link, author) for link in usable):
            detail = f"no link that works is independent of the {author_role}, so a run leaves that one out"
            return check(status="warning", detail=detail, fix="set up a link from another vendor")

    link = usable[0]
    tools = describe_role_tools(table, contract, link, probes[link])
    detail = f"{link}; {len(usable)} of {len(route.chain)} ready; {tools}"
    seconds = (
        ledger.database.call(latency.recent_seconds, role, link.provider, link.model) if ledger else None
    )
    if seconds is None:
        return check(status="ok", detail=detail)
    detail += f"; {seconds:.3g} s a reply of late"
    if seconds > route.slow_seconds:
        return check(
            status="warning", detail=f"{detail}, so it is tried last", fix="raise the route's slow_seconds"
        )
    return check(status="ok", detail=detail)


def _works(probes: Probes, link: Link) -> bool:
    return isinstance(probes[link], ProbeResult)


def _check_link(table: RouteTable, link: Link, result: ProbeResult | LinkError) -> Check:
    check = partial(Check, section="link", name=str(link))
    if isinstance(result, LinkError):
        return check(status="problem", detail=str(result), fix=fix_for(table, link, result))
    tools = describe_link_tools(table, link, result)
    if result.effort_ignored:
        detail = f"effort = {link.effort} has no effect; it {tools}"
        return check(status="warning", detail=detail, fix="remove the effort from the link")
    detail = _describe_rates(result.rates)
    if result.context_tokens:
        detail += f", context {result.context_tokens:,}"
    return check(status="ok", detail=f"{detail}; {tools}")


def _describe_retirement(result: ProbeResult) -> str | None:
    if not result.retires_on:
        return "the model is deprecated; the price list gives no date" if result.is_deprecated else None
    today = date.today()
    if result.retires_on < today:
        return f"the model was due to retire on {result.retires_on}"
    if result.retires_on <= today + _RETIREMENT_NOTICE:
        return f"the model retires on {result.retires_on}"
    return None


def _describe_rates(rates: Rates | None) -> str:
    if not rates:
        return "unmetered"
    if rates.input or rates.output:
        input_price = _price(rates.input * PER_MILLION)
        output_price = _price(rates.output * PER_MILLION)
        return f"{input_price} in and {output_price} out per million tokens"
    return "free" if rates == FREE else f"{_price(rates.request)} a request"


def _price(usd: Decimal) -> str:
    return f"${usd.normalize():f}"
