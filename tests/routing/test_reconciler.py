"""Assumed costs are looked up and corrected while a run goes on."""

import asyncio
import threading
from decimal import Decimal

import pytest

from harness.errors import BudgetExhaustedError, InterruptError, OverbilledError
from harness.routing.reconciler import reconciling
from harness.spend.money import as_usd
from harness.spend.pacing import Forecast, Pacer
from tests.support.provider import ABSTAIN, ENGINEER, Raw, Says

NO_USAGE = Says(ABSTAIN, reports=())
# Enough for one request at its worst case, and not for two.
TIGHT = "0.025"


@pytest.fixture(autouse=True)
def _engineer_of_unknown_cost(provider):
    provider.script(ENGINEER, NO_USAGE)


def publish(provider, usd="0.001"):
    provider.pages["/generation"] = Raw(200, {"data": {"total_cost": float(usd)}})


def correcting(opened):
    return reconciling(opened.run, opened.table, opened.adapters)


def spent(opened):
    return as_usd(opened.run.gate.balance().spent)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110 - the server is a thread, and sets no event
            await asyncio.sleep(0.02)


@pytest.mark.slow
async def test_a_record_that_appears_late_is_found_in_the_background(dispatch, provider):
    async with dispatch() as opened, correcting(opened):
        await opened.ask()
        await until(lambda: "/generation" in provider.lookups)
        publish(provider)
        await until(lambda: spent(opened) == Decimal("0.001"))
        assert provider.lookups.count("/generation") == 2


async def test_nothing_is_asked_for_a_call_with_a_known_cost_or_no_id(dispatch, provider):
    provider.script(ENGINEER, Raw(200, b""), ABSTAIN)
    async with dispatch() as opened:
        async with correcting(opened):
            await opened.ask()
        assert opened.bases == ["assumed", "billed"]
    assert "/generation" not in provider.lookups


async def test_a_call_from_before_is_corrected_when_the_block_ends_even_with_an_error(dispatch, provider):
    publish(provider)
    async with dispatch() as opened:
        await opened.ask()
        with pytest.raises(BudgetExhaustedError):
            async with correcting(opened):
                raise BudgetExhaustedError("spent")
        assert spent(opened) == Decimal("0.001")


async def test_the_gate_has_a_last_try_before_it_stops_the_run(dispatch, provider):
    publish(provider)
    async with dispatch(budget=TIGHT) as opened, correcting(opened):
        for _ in range(3):
            await opened.ask()
        assert sum(opened.reserved[:2]) > Decimal(TIGHT)
        assert not opened.run.stop.is_set


async def test_a_correction_frees_room_under_the_routes_own_budget(dispatch, provider):
    publish(provider)
    provider.script(ENGINEER, Says("Not an envelope.", reports=()), ABSTAIN)
    async with dispatch(limits=f"budget_usd = {TIGHT}") as opened, correcting(opened):
        await opened.ask()
        assert sum(opened.reserved) > Decimal(TIGHT)


async def test_pacing_has_a_last_try_before_it_refuses_work(dispatch, provider):
    async def forecast():
        return [Forecast(worst_case=20_000_000, average=None)]

    publish(provider)
    async with dispatch(budget=TIGHT) as opened, correcting(opened):
        await opened.ask()
        async with Pacer(opened.run.gate, opened.run.stop).set_aside("a candidate", forecast):
            assert spent(opened) == Decimal("0.001")


@pytest.mark.slow
@pytest.mark.parametrize("page", [Raw(404), Raw(503), Raw(200, {"data": {}})])
async def test_a_cost_that_cannot_be_had_stays_assumed_and_the_cap_holds(dispatch, provider, page):
    provider.pages["/generation"] = page
    async with dispatch(budget=TIGHT) as opened, correcting(opened):
        await opened.ask()
        with pytest.raises(BudgetExhaustedError):
            await opened.ask()
        assert spent(opened) == opened.reserved[0]


async def test_a_true_cost_above_the_reservation_stops_the_run(dispatch, provider):
    publish(provider, "3")
    async with dispatch() as opened:
        async with correcting(opened):
            await opened.ask()
        assert [type(cause) for cause in opened.run.stop.causes] == [OverbilledError]
        assert spent(opened) == 3


async def test_an_interrupted_run_makes_no_last_try(dispatch, provider):
    async with dispatch() as opened:
        await opened.ask()
        async with correcting(opened):
            opened.run.stop.set(InterruptError("interrupted"))
    assert "/generation" not in provider.lookups


async def test_an_interrupt_ends_a_last_try_that_is_under_way(dispatch, provider, monkeypatch):
    asked = threading.Event()
    release = threading.Event()

    def hang(_path):
        asked.set()
        release.wait(60)
        return Raw(404)

    async with dispatch(budget=TIGHT) as opened, correcting(opened):
        await opened.ask()
        monkeypatch.setattr(provider, "look_up", hang)
        refused = asyncio.create_task(opened.ask())
        await until(asked.is_set)
        opened.run.stop.set(InterruptError("interrupted"))
        with pytest.raises(InterruptError):
            await refused
    release.set()
