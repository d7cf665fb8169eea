"""Sessions of the Python API, through the names that `harness` exports and no others."""

import asyncio
import signal
from decimal import Decimal

import pytest

import harness
from tests.support.formats import prompt_of
from tests.support.provider import BACKUP, KEY, REVIEWER, Raw, Says, envelope
from tests.support.terminal import wait_until


@pytest.fixture
def session(table, terminal):
    return lambda budget=1: harness.open_session(table, budget=budget, ledger=terminal.ledger)


async def test_roles_answer_under_one_budget_and_the_ledger_has_the_bill(session, table, terminal, provider):
    quoted = [{"kind": "file", "ref": "a.py", "text": "x = 1"}]
    provider.script(REVIEWER, "Not JSON.", envelope("reject", evidence=quoted))
    provider.script(BACKUP, "It is safe.")
    handler = signal.getsignal(signal.SIGINT)
    async with session("$1") as opened:
        assert signal.getsignal(signal.SIGINT) is handler
        prose = await opened.ask("review", "Is it safe?")
        verdict = await opened.ask("reviewer", "Judge it.", files={"a.py": "x = 1"})
        assert opened.spent_usd == provider.bill
    assert prose.text == "It is safe."
    assert prose.envelope is None
    assert table.chains["review"] == (prose.link,)
    assert verdict.envelope["decision"] == "reject"
    assert "x = 1" in prompt_of(provider.requests[-1])
    [run] = harness.read_runs(ledger=terminal.ledger)
    assert run.run_id == opened.run_id
    assert run.status == "completed"
    assert run.spent_usd == provider.bill
    calls = harness.read_calls(run.run_id, ledger=terminal.ledger)
    assert [(call.role, bool(call.fault)) for call in calls] == [
        ("review", False),
        ("reviewer", True),
        ("reviewer", False),
    ]
    assert sum(call.cost_usd for call in calls) == provider.bill
    assert opened.spent_usd == provider.bill
    assert run.kind == "session"
    assert calls[0].step == prose.step
    assert terminal.harness("report", "--format", "html").code == 0
    with pytest.raises(harness.InterruptError, match="ended"):
        await opened.ask("review", "Again?")


async def test_calls_in_flight_finish_when_the_budget_ends_a_gather(session, terminal, provider):
    provider.script(BACKUP, Says("Yes.", output_tokens=1000, delay=0.2))
    with pytest.raises(harness.BudgetExhaustedError):
        async with session(Decimal("0.1")) as opened:
            await asyncio.gather(*(opened.ask("review", "Well?") for _ in range(64)))
    [run] = harness.read_runs(ledger=terminal.ledger)
    assert run.status == "budget_exhausted"
    assert run.spent_usd == provider.bill
    assert Decimal("0.05") < provider.bill <= Decimal("0.1")
    assert terminal.query("SELECT DISTINCT basis FROM settlements WHERE cost_nanos") == [("billed",)]


async def test_calls_that_a_task_group_cancels_are_still_settled_at_their_bill(session, terminal, provider):
    provider.script(BACKUP, Says("Yes.", delay=0.3))

    async def fail():
        await asyncio.to_thread(wait_until, lambda: len(provider.requests) == 3)
        raise ZeroDivisionError

    async def program():
        async with session() as opened, asyncio.TaskGroup() as group:
            for work in (*(opened.ask("review", "Well?") for _ in range(3)), fail()):
                group.create_task(work)

    with pytest.raises(ExceptionGroup):
        await program()
    [run] = harness.read_runs(ledger=terminal.ledger)
    assert run.status == "interrupted"
    assert run.spent_usd == provider.bill


async def test_a_failed_chain_leaves_the_session_open_and_bad_input_sends_nothing(session, provider):
    provider.script(BACKUP, Raw(404))
    async with session() as opened:
        for role, prompt, cause in (
            ("reveiw", "?", "'review'"),
            ("review", " ", "empty"),
            ("review", KEY, "_KEY"),
        ):
            with pytest.raises(harness.ConfigError, match=cause):
                await opened.ask(role, prompt)
        with pytest.raises(harness.ConfigError, match="mapping"):
            await opened.ask("review", "Well?", files=["a.py"])
        assert provider.requests == []
        with pytest.raises(harness.FailClosedError):
            await opened.ask("review", "Well?")
        assert (await opened.ask("reviewer", "Well?")).envelope["decision"] == "approve"


@pytest.mark.parametrize("budget", [-1, float("inf"), float("nan"), Decimal("sNaN"), None, True, "", "1,5"])
async def test_a_bad_budget_is_refused(session, terminal, budget):
    with pytest.raises(harness.ConfigError, match="budget"):
        async with session(budget):
            pass
    assert harness.read_runs(ledger=terminal.ledger) == []


async def test_two_sessions_at_once_keep_their_own_logs(session, terminal, provider):
    provider.script(BACKUP, "Yes.")
    async with session() as first, session() as second:
        await first.ask("review", "One?")
        await second.ask("reviewer", "Two?")
    first_log = (terminal.ledger / f"runs/{first.run_id}/log.jsonl").read_text()
    second_log = (terminal.ledger / f"runs/{second.run_id}/log.jsonl").read_text()
    assert BACKUP in first_log
    assert REVIEWER not in first_log
    assert REVIEWER in second_log
    assert BACKUP not in second_log


async def test_a_session_that_is_cancelled_while_it_opens_closes_its_run(session, terminal):
    async def program():
        async with session():
            pytest.fail("the session was cancelled before it could open")

    opening = asyncio.create_task(program())
    await asyncio.sleep(0)
    opening.cancel()
    with pytest.raises(asyncio.CancelledError):
        await opening
    [run] = harness.read_runs(ledger=terminal.ledger)
    assert run.status == "completed"
