"""What the probes at the start of a run lead to."""

from contextlib import asynccontextmanager
from decimal import Decimal

import pytest

from harness.errors import FailClosedError
from harness.events.types import Remark
from harness.routing.connect import connect
from harness.workspace.host import SandboxHost
from tests.support.dispatch import BRIEF
from tests.support.provider import ABSTAIN, ENGINEER, REVIEWER, Raw, Says


@asynccontextmanager
async def connected(opened, optional=()):
    """Yield the dispatcher, and the warnings that connecting gave."""
    events = []
    roles = [opened.roles.engineer, opened.roles.reviewer]
    with opened.run.events.subscribe(events.append):
        async with connect(
            opened.run, opened.table, SandboxHost([]), probed=roles, optional=optional
        ) as dispatcher:
            remarks = [event for event in events if isinstance(event, Remark)]
            yield dispatcher, [remark for remark in remarks if remark.severity == "warning"]


async def test_credit_below_the_budget_gets_one_warning_with_both_amounts(dispatch, provider):
    provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": 12.5}})
    async with dispatch(budget="100") as opened, connected(opened) as (_, warnings):
        [warning] = warnings
    assert "may spend $12.50 more, and $100.00 is left" in warning.detail


@pytest.mark.parametrize("remaining", [None, 100, 1e300, "plenty", True])
async def test_credit_that_is_enough_or_unknown_gets_no_warning(dispatch, provider, remaining):
    provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": remaining}})
    async with dispatch(budget="100") as opened, connected(opened) as (_, warnings):
        assert warnings == []


async def test_an_optional_role_with_no_working_link_is_only_warned_of(dispatch, provider):
    del provider.endpoints[REVIEWER]
    async with dispatch() as opened, connected(opened, optional=["reviewer"]) as (_, warnings):
        assert [warning.facts for warning in warnings] == [{"role": "reviewer"}]


async def test_a_needed_role_with_no_working_link_is_an_error_at_once(dispatch, provider):
    provider.pages["/key"] = Raw(503)
    async with dispatch() as opened:
        with pytest.raises(FailClosedError, match="no link that the engineer may use"):
            async with connected(opened, optional=["reviewer"]):
                pass


async def test_assumed_costs_are_corrected_before_the_connection_closes(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, reports=()))
    provider.pages["/generation"] = Raw(200, {"data": {"total_cost": 0.001}})
    async with dispatch() as opened:
        async with connected(opened) as (dispatcher, _):
            await dispatcher.ask(opened.roles.engineer, BRIEF, "step")
        assert opened.run.gate.balance().spent == Decimal("0.001") * 10**9
