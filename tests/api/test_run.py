"""`harness.run`, which starts a research run from Python."""

import asyncio

import pytest

import harness
from tests.support.provider import ENGINEER
from tests.support.terminal import costing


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
    with pytest.raises(harness.ConfigError, match="wait must be a number"):
        await harness.run(terminal.task, budget=5, table=table, wait="2h", ledger=terminal.ledger)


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
