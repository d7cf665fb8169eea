"""Research from Python: `harness.run`, `harness.resume` and `harness.export`."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import pytest

import harness
from tests.support.provider import ENGINEER, Raw
from tests.support.terminal import costing, wait_until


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


async def test_a_stopped_run_is_resumed_and_exported_and_the_process_keeps_its_variables(
    table, terminal, provider, monkeypatch
):
    provider.script(ENGINEER, Raw(404), costing(90))
    where = {"table": table, "ledger": terminal.ledger}
    with pytest.raises(harness.ConfigError, match="no runs yet"):
        await harness.resume(**where)
    with monkeypatch.context() as shell:
        shell.setenv("HARNESS_PYTHON", sys.executable)
        stopped = await harness.run(
            terminal.task, budget=5, width=1, generations=1, edit=[Path("program.py")], **where
        )
    assert stopped.status == "failed_closed"
    with pytest.raises(harness.ConfigError, match="pass a run's run_id"):
        await harness.resume(stopped, **where)

    events = []

    async def collect(event):
        events.append(event)

    run = await harness.resume(budget=7, on_event=collect, **where)
    assert (run.run_id, run.status, run.best_score, run.budget_usd) == (stopped.run_id, "completed", 90, 7)
    assert "HARNESS_PYTHON" not in os.environ
    assert terminal.query("SELECT settings ->> 'python' FROM runs") == [(sys.executable,)]
    [finished] = [event for event in events if event.kind == "candidate"]
    assert finished.data == {"candidate": run.best_candidate, "status": "promoted", "score": 90}
    assert {event.kind for event in events} >= {"message", "phase", "search"}
    assert (events[-1].kind, events[-1].run_id, events[-1].spent_usd) == ("ended", run.run_id, provider.bill)
    assert await harness.resume(run.run_id, **where) == run

    written = harness.export(run.run_id, to="best", ledger=terminal.ledger)
    assert (written.candidate, written.status, written.score) == (run.best_candidate, "promoted", 90)
    assert "COST = 90" in (terminal.home / "best/program.py").read_text()
    harness.export(patch="gain.patch", ledger=terminal.ledger)
    assert "+COST = 90" in (terminal.home / "gain.patch").read_text()
    with pytest.raises(harness.ConfigError, match="name of a new branch"):
        harness.export(branch=True, ledger=terminal.ledger)
    with pytest.raises(harness.ConfigError, match="pass a run's run_id"):
        harness.read_calls(run, ledger=terminal.ledger)
    with pytest.raises(harness.ConfigError, match="give one of"):
        harness.export(to="again", patch="again.patch", ledger=terminal.ledger)


async def test_a_callback_that_blocks_and_raises_holds_up_nothing_and_misses_no_event(
    table, terminal, provider, capsys
):
    provider.script(ENGINEER, costing(90))
    released = threading.Event()
    errors = [ValueError("a bug"), SystemExit(1), StopIteration(), asyncio.CancelledError()]
    kinds = []

    def callback(event):
        released.wait(60)
        kinds.append(event.kind)
        raise errors[(len(kinds) - 1) % len(errors)]

    where = {"table": table, "ledger": terminal.ledger}
    running = asyncio.create_task(
        harness.run(terminal.task, budget=5, width=1, generations=1, on_event=callback, **where)
    )
    await asyncio.to_thread(wait_until, lambda: list(terminal.ledger.glob("runs/*/report.html")))
    assert kinds == []
    released.set()
    run = await running
    assert (run.status, run.best_score, run.spent_usd) == ("completed", 90, provider.bill)
    assert kinds[-1] == "ended"
    assert "candidate" in kinds
    assert capsys.readouterr().err.count("on_event raised") == 1
    with pytest.raises(harness.ConfigError, match="on_event must be a function"):
        await harness.run(terminal.task, budget=5, on_event=[], **where)
