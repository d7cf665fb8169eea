"""The cap holds, and the ledger agrees with a bill that the provider keeps for itself."""

import asyncio
import random
import sqlite3
import tempfile
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import BudgetExhaustedError, FailClosedError, LedgerError
from harness.routing.health import Health
from tests.support.dispatch import BRIEF, open_dispatch, query
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, INPUT, OUTPUT, Provider, Raw, Says


async def spend_it_all(dispatch, lanes):
    async def lane():
        with suppress(BudgetExhaustedError):
            while True:
                await dispatch.ask()

    await asyncio.gather(*(lane() for _ in range(lanes)))


async def price_of_a_call(dispatch, output_tokens):
    async with dispatch() as opened:
        return (
            len(opened.roles.engineer.system_prompt + BRIEF.cached_prefix + BRIEF.body) // 4 * INPUT
            + output_tokens * OUTPUT
        )


async def test_64_lanes_on_a_cap_worth_10_calls_never_pass_it(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=1000, delay=0.2))
    cap = 10 * await price_of_a_call(dispatch, 1000)
    async with dispatch(cap) as opened:
        await spend_it_all(opened, lanes=64)
        assert opened.spent() == provider.bill <= cap
        assert opened.run.gate.balance().held == 0
    assert len(provider.requests) == 9
    assert provider.most_at_once > 1


@pytest.mark.parametrize("output_tokens", [1000, 200])
async def test_a_cap_worth_200_calls_is_nearly_all_used(dispatch, provider, output_tokens):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens, delay=0.01))
    cap = 200 * await price_of_a_call(dispatch, output_tokens)
    async with dispatch(cap) as opened:
        await spend_it_all(opened, lanes=64)
        assert cap * Decimal("0.95") <= opened.spent() == provider.bill <= cap


FAULTS = {
    "billed": lambda tokens: Says(ABSTAIN, tokens),
    "computed": lambda tokens: Says(ABSTAIN, tokens, reports=("tokens",)),
    "silent": lambda tokens: Says(ABSTAIN, tokens, reports=()),
    "slow": lambda tokens: Says(ABSTAIN, tokens, delay=0.03),
    "malformed": lambda tokens: Says("{", tokens),
    "truncated": lambda tokens: Says("{", tokens, finish="length"),
    "broken": lambda tokens: Says(ABSTAIN, tokens, breaks=True),
    "overloaded": lambda _: Raw(503),
    "limited": lambda _: Raw(429),
    "gone": lambda _: Raw(404),
}


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    cents=st.integers(0, 60),
    lanes=st.integers(1, 24),
    faults=st.lists(st.sampled_from(sorted(FAULTS)), min_size=1, max_size=6),
    cancelling=st.sampled_from([0, 0.2, 0.8]),
)
def test_no_mix_of_faults_costs_and_cancellations_passes_the_cap(seed, cents, lanes, faults, cancelling):
    chance = random.Random(seed)
    cap = Decimal(cents) / 100

    async def lane(dispatch):
        for _ in range(4):
            with suppress(BudgetExhaustedError, FailClosedError, TimeoutError):
                async with asyncio.timeout(chance.random() * 0.03 if chance.random() < cancelling else None):
                    await dispatch.ask()

    async def scenario(folder, provider):
        health = Health()
        async with open_dispatch(folder, provider, cap, health, engineer=(ENGINEER, BACKUP)) as dispatch:
            for link in dispatch.table.routes["engineer"].chain:
                health.answered(link)  # or the lanes would be let through to it a few at a time
            await asyncio.gather(*(lane(dispatch) for _ in range(lanes)))
            balance = dispatch.run.gate.balance()
            assert balance.held == 0
            assert Decimal(balance.spent) / 10**9 == dispatch.spent()
            assert len(dispatch.bases) == len(dispatch.reserved) >= len(provider.requests)
            # With nothing assumed, the two sides are one number, and the ledger equals the bill.
            assert dispatch.spent("basis != 'assumed'") <= provider.bill <= dispatch.spent() <= cap
            assert all(isinstance(stop, BudgetExhaustedError) for stop in dispatch.run.stop.causes)

    with tempfile.TemporaryDirectory() as folder, Provider() as provider:
        for model in (ENGINEER, BACKUP):
            provider.script(model, lambda _: FAULTS[chance.choice(faults)](chance.randint(1, 1000)))
        asyncio.run(scenario(Path(folder), provider))


async def test_the_reservation_is_on_disk_before_the_request_arrives(dispatch, provider, tmp_path):
    seen = []

    def look(_):
        seen.extend(query(tmp_path / "ledger", "SELECT held_nanos, reserved_nanos FROM caps, reservations"))
        return ABSTAIN

    provider.script(ENGINEER, look)
    async with dispatch() as opened:
        await opened.ask()
    [(held, reserved)] = seen
    assert held == reserved > provider.bill * 10**9


async def test_a_call_that_cannot_fit_is_not_sent_and_does_not_fall_back(dispatch, provider):
    free = f'[providers.local]\napi = "openai"\nbase_url = "{provider.url}"\nfree = true'
    async with dispatch("0.001", engineer=(ENGINEER, f"local:{BACKUP}"), extra=free) as opened:
        with pytest.raises(BudgetExhaustedError, match="the run's cap"):
            await opened.ask()
    assert provider.requests == []


async def test_a_routes_own_budget_covers_the_retries_of_one_call(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, 1000), Says(ABSTAIN, 1000), Says("{", 1000))
    async with dispatch(limits="budget_usd = 0.02") as opened:
        await opened.ask()
        await opened.ask()
        with pytest.raises(BudgetExhaustedError, match="budget_usd"):
            await opened.ask()
        assert not opened.run.stop.is_set
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    ("reports", "basis"), [(("tokens", "cost"), "billed"), (("tokens",), "computed"), ((), "assumed")]
)
async def test_each_cost_has_its_basis(dispatch, provider, reports, basis):
    provider.script(ENGINEER, Says(ABSTAIN, reports=reports))
    async with dispatch() as opened:
        await opened.ask()
        assert opened.bases == [basis]
        assert opened.spent() == (opened.reserved[0] if basis == "assumed" else provider.bill)


async def test_billing_past_the_limits_is_recorded_and_stops_everything(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, surcharge=Decimal(5)))
    async with dispatch("1", engineer=(ENGINEER, BACKUP)) as opened:
        for _ in range(2):
            with pytest.raises(FailClosedError, match="true amount"):
                await opened.ask()
        assert opened.spent() == provider.bill > 5
    assert len(provider.requests) == 1


async def test_a_call_cancelled_while_it_is_being_reserved_is_released_and_never_sent(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN)
    async with dispatch() as opened:
        await opened.ask()
        go_on = Event()
        blocked = opened.ledger.database.transact(lambda _: go_on.wait(60))
        asking = asyncio.create_task(opened.ask())
        await asyncio.sleep(0.05)
        asking.cancel()
        go_on.set()
        await asyncio.wait([blocked, asking])
        assert asking.cancelled() is True
        assert opened.bases == ["billed", "released"]
        assert len(provider.requests) == 1


async def test_cancelling_at_any_point_leaves_no_hold_open(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.02))
    async with dispatch() as opened:
        await opened.ask()
        for microseconds in range(0, 30_000, 250):
            with suppress(TimeoutError):
                await asyncio.wait_for(opened.ask(), microseconds / 1e6)
            assert opened.run.gate.balance().held == 0
        assert "assumed" in opened.bases
        assert sum(basis != "released" for basis in opened.bases) >= len(provider.requests)


async def test_nothing_is_sent_when_the_ledger_cannot_be_written(dispatch, provider):
    async with dispatch(engineer=(ENGINEER, BACKUP)) as opened:
        full = "CREATE TRIGGER full BEFORE INSERT ON reservations BEGIN SELECT RAISE(ABORT, 'disk full'); END"
        query(opened.ledger.folder, full)
        with pytest.raises(LedgerError, match="disk full"):
            await opened.ask()
    assert provider.requests == []


async def test_a_finished_step_is_replayed_and_not_bought_again(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN)
    async with dispatch() as opened:
        first = await opened.ask(step="same")
        again = await opened.ask(step="same")
    assert again.envelope == first.envelope
    assert again.link == first.link
    assert len(provider.requests) == 1


@pytest.mark.parametrize("change", ["UPDATE settlements SET cost_nanos = 0", "DELETE FROM reservations"])
async def test_entries_cannot_be_edited(dispatch, provider, tmp_path, change):
    provider.script(ENGINEER, ABSTAIN)
    async with dispatch() as opened:
        await opened.ask()
    with closing(sqlite3.connect(tmp_path / "ledger/ledger.db")) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute(change)


async def test_a_settlement_that_fails_once_is_written_again_and_counted_once(dispatch, provider):
    provider.script(ENGINEER, ABSTAIN)
    async with dispatch() as opened:
        failures = iter([1])
        await opened.ledger.database.transact(
            lambda db: db.create_function("fails", 0, lambda: next(failures, 0))
        )
        await opened.ledger.database.transact(
            sqlite3.Connection.execute,
            """CREATE TEMP TRIGGER flaky AFTER UPDATE OF spent_nanos ON caps WHEN fails()
               BEGIN SELECT RAISE(ABORT, 'disk I/O error'); END""",
        )
        await opened.ask()
        assert next(failures, "used") == "used"
        assert opened.column("SELECT spent_nanos + held_nanos FROM caps") == [provider.bill * 10**9]
        assert opened.bases == ["billed"]
        assert len(provider.requests) == 1


async def test_a_reply_that_names_an_unknown_model_is_booked_at_its_cost(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, model="nobody/knows"))
    async with dispatch() as opened:
        with pytest.raises(FailClosedError, match="not in the chain"):
            await opened.ask()
        assert opened.spent() == provider.bill > 0
