"""The Python API, through the names that `harness` gives and no others."""

import asyncio
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

import harness
from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import BACKUP, ENGINEER, KEY, REVIEWER, Raw, Says, envelope
from tests.support.terminal import costing, wait_until

PROSE = f'[routes.review]\nchain = ["openrouter:{BACKUP}"]\nmax_output_tokens = 1000\n'


@pytest.fixture
def table(terminal):
    terminal.routes.write_text(table_text(extra=PROSE))
    return harness.load_table(terminal.routes, environment=terminal.environment)


@pytest.fixture
def session(table, terminal):
    return lambda budget=1: harness.open_session(table, budget=budget, ledger=terminal.ledger)


def test_every_public_name_is_there_and_none_is_imported_until_it_is_used():
    assert all(getattr(harness, name).__name__ == name for name in harness.__all__)
    check = "import harness, sys; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], env={}).returncode == 0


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
    assert (prose.text, prose.envelope, prose.link) == ("It is safe.", None, *table.chains["review"])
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
async def test_budgets_that_are_refused(session, terminal, budget):
    with pytest.raises(harness.ConfigError, match="budget"):
        async with session(budget):
            pass
    assert harness.read_runs(ledger=terminal.ledger) == []


async def test_two_sessions_at_once_keep_their_own_logs(session, terminal, provider):
    provider.script(BACKUP, "Yes.")
    async with session() as first, session() as second:
        await first.ask("review", "One?")
        await second.ask("reviewer", "Two?")
    logs = [(terminal.ledger / f"runs/{each.run_id}/log.jsonl").read_text() for each in (first, second)]
    assert [(BACKUP in log, REVIEWER in log) for log in logs] == [(True, False), (False, True)]


async def test_a_run_is_started_from_any_thread(table, terminal, provider):
    provider.script(ENGINEER, costing(90))
    terminal.routes.unlink()  # the table that was loaded is the one that counts
    started = harness.run(
        terminal.task, budget=5, table=table, width=1, generations=1, ledger=terminal.ledger
    )
    run = await asyncio.to_thread(asyncio.run, started)
    assert run.status == "completed"
    assert run.baseline_score == 100
    assert run.best_score == 90
    assert run.promoted == 1
    assert harness.read_runs(ledger=terminal.ledger) == [run]
    with pytest.raises(harness.ConfigError, match="load_table"):
        await harness.run(terminal.task, budget=5, table="default", ledger=terminal.ledger)
    with pytest.raises(harness.ConfigError, match="width"):
        await harness.run(terminal.task, budget=5, table=table, width=0, ledger=terminal.ledger)


async def test_a_cancelled_run_lets_its_call_finish_and_closes_its_books(table, terminal, provider, held):
    running = asyncio.create_task(
        harness.run(terminal.task, budget=5, table=table, width=1, ledger=terminal.ledger)
    )
    assert await asyncio.to_thread(held.arrived.wait, 60)
    running.cancel()
    await asyncio.sleep(0.05)
    held.release.set()
    with pytest.raises(asyncio.CancelledError):
        await running
    [run] = harness.read_runs(ledger=terminal.ledger)
    assert run.status == "interrupted"
    assert run.spent_usd == provider.bill
    assert len(provider.requests) == 1
