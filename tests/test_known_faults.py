"""Faults that other tools' users have met, where no test of a feature shows the right outcome already."""

import asyncio
import sqlite3

import pytest

from harness.errors import FailClosedError
from tests.desk import table_text
from tests.provider import ABSTAIN, BACKUP, ENGINEER, Raw, Says, envelope
from tests.user import costing

BOTH = (ENGINEER, BACKUP)


def test_a_reply_that_plans_a_thousand_things_widens_nothing(user, provider):
    provider.script("acme/dissector", envelope("direct", directions=[f"Try {n}." for n in range(1000)]))
    provider.script(ENGINEER, ABSTAIN)
    user.routes.write_text(table_text(extra='[routes.dissector]\nchain = ["openrouter:acme/dissector"]'))
    assert user.run(width=2).json["candidates"] == 2
    assert (len(provider.sent_to(ENGINEER)), len(provider.requests), user.spent) == (2, 4, provider.bill)
    assert "give at most 16" in user.query("SELECT detail FROM failures")[0][0]


async def test_a_settlement_that_fails_once_is_written_again_and_counted_once(desk, provider):
    provider.script(ENGINEER, ABSTAIN)
    async with desk() as opened:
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
        assert (opened.bases, len(provider.requests)) == (["billed"], 1)


async def test_a_backup_that_rejects_the_request_gets_it_once(desk, provider):
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, Raw(400))
    async with desk(engineer=BOTH) as opened:
        with pytest.raises(FailClosedError, match="refused"):
            await opened.ask()
    assert [request["model"] for request in provider.requests] == [ENGINEER, ENGINEER, BACKUP]


async def test_a_silent_server_costs_two_deadlines_for_each_link_and_no_more(desk, provider, held):
    provider.script(BACKUP, held)
    async with desk(engineer=BOTH, limits="timeout_seconds = 0.5") as opened:
        with pytest.raises(FailClosedError) as raised:
            await opened.ask()
        assert opened.bases == ["assumed"] * 4
    assert [failure.detail for failure in raised.value.failures] == ["no whole answer within 0.5 seconds"] * 4


async def test_a_dead_primary_gets_at_most_10_requests_from_64_calls_at_once(desk, provider):
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, ABSTAIN)
    async with desk(engineer=BOTH) as opened:
        await opened.adapters["openrouter"].probe(opened.table.routes["engineer"].chain[0])
        await asyncio.gather(*(opened.ask() for _ in range(64)))
    assert len(provider.sent_to(ENGINEER)) <= 10


async def test_a_retry_that_a_breaker_put_off_is_the_last_resort_and_adds_no_request(desk, provider):
    provider.script(ENGINEER, *[Raw(503)] * 4, ABSTAIN)
    provider.script(BACKUP, Raw(404))
    async with desk(engineer=BOTH) as opened:
        answers = await asyncio.gather(*(opened.ask() for _ in range(4)), return_exceptions=True)
    assert len(provider.sent_to(ENGINEER)) <= 8
    assert sum(not isinstance(answer, Exception) for answer in answers) >= 2


async def test_a_reply_that_names_an_unknown_model_is_booked_at_its_cost(desk, provider):
    provider.script(ENGINEER, Says(ABSTAIN, model="nobody/knows"))
    async with desk() as opened:
        with pytest.raises(FailClosedError, match="not in the chain"):
            await opened.ask()
        assert opened.spent() == provider.bill > 0


def test_a_score_that_is_no_number_never_leads(user, provider):
    provider.script(ENGINEER, costing("float('nan')"), costing("-float('inf')"))
    assert user.run(generations=2).json["best_score"] == 100
    assert user.fates == ["invalid", "invalid"]
