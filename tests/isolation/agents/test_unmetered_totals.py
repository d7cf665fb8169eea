"""Wherever a total is shown, it says that it leaves out the calls on a subscription."""

import asyncio
import os
import pty

import pytest

import harness
from tests.isolation.agents.helpers import SUBSCRIPTION, delegate, route_to_fake_cli
from tests.schedule.helpers import run_schedule
from tests.support.dashboard import client_of, column_of
from tests.support.dispatch import table_text
from tests.support.fake_cli import LINK, install, log_in
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, HeldReply, Raw, envelope
from tests.support.terminal import costing, read_to_the_end


@pytest.fixture
def unmetered_engineer(terminal):
    log_in(terminal)
    install(terminal, f"finish({ABSTAIN})")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=SUBSCRIPTION))


@pytest.fixture
def unmetered_reviewer(terminal, provider):
    log_in(terminal)
    install(terminal, f"finish({envelope('approve')})")
    terminal.routes.write_text(table_text(reviewer=(LINK,), extra=SUBSCRIPTION))
    provider.script(FALSIFIER, envelope("survive", cases=[]))


def test_a_schedule_and_only_the_ticks_that_made_such_calls(terminal, provider, unmetered_reviewer):
    provider.script(ENGINEER, ABSTAIN, costing(90), ABSTAIN)
    log = run_schedule(terminal, "--ticks", 3).err
    ticks = [line for line in log.splitlines() if " tick: " in line]
    assert ["that leaves out 1 unmetered call;" in line for line in ticks] == [False, True, True]
    assert terminal.schedule_status["unmetered_calls"] == 1
    assert "of $10.00; that leaves out 1 unmetered call\n" in terminal.harness("schedule", "status").out
    page = client_of(terminal.ledger).get("/runs?schedule=1")
    _task, schedule, *ticks = [cell.endswith(" + unmetered") for cell in column_of(page, "Spent")][:5]
    assert schedule
    assert ticks == [False, True, False]


def test_a_standing_cap_counts_those_of_the_runs_that_it_covers(terminal, unmetered_engineer):
    terminal.run(generations=2)
    route_to_fake_cli(terminal, "finish('Done.')", unmetered=True)
    delegate(terminal)
    terminal.harness("budget", "set", 5, "--per", "month")
    printed = terminal.harness("budget", "set", 5, "--task", terminal.task).out
    assert "$5.00 left; that leaves out 2 unmetered calls" in printed
    caps = terminal.harness("budget", "show", "--json").json["budgets"]
    assert [cap["unmetered_calls"] for cap in caps] == [3, 2]


def test_the_log_the_notice_of_a_best_and_a_role_with_no_other_calls(terminal, provider, unmetered_reviewer):
    provider.pages["/hook"] = Raw(200)
    terminal.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"
    provider.script(ENGINEER, costing(90))
    assert " + unmetered" in terminal.run().err
    assert provider.others[0]["text"].endswith(" + unmetered so far")
    roles = terminal.harness("report", "--json").json["roles"]
    assert [role["role"] for role in roles if role["has_unmetered_calls"]] == ["reviewer"]
    assert "that leaves out 1 unmetered call\n" in terminal.harness("report", "--public").out


def test_the_live_panel(terminal, provider, unmetered_reviewer):
    provider.script(ENGINEER, costing(90), last := HeldReply())
    terminal.environment |= {"TERM": "xterm", "COLUMNS": "200"}
    screen, tty = pty.openpty()
    limits = ("--budget", 5, "--generations", 2, "--width", 1)
    with terminal.start("run", terminal.task, "--routes", terminal.routes, *limits, stderr=tty):
        os.close(tty)
        shown = b""
        while b"held, of $5.00; that leaves out 1 unmetered call" not in shown:
            shown += os.read(screen, 65536)  # raises if the run ends first
        last.release.set()
        read_to_the_end(screen)


def test_a_session_and_an_event(terminal, unmetered_engineer, monkeypatch):
    monkeypatch.setenv("PATH", terminal.environment["PATH"])
    table = harness.load_table(terminal.routes, environment=terminal.environment)
    shared = {"budget": 1, "ledger": terminal.ledger}

    async def ask():
        async with harness.open_session(table, **shared) as session:
            assert session.unmetered_calls == 0
            await session.ask("engineer", "Any idea?")
            assert session.unmetered_calls == 1
        assert session.unmetered_calls == 1

    asyncio.run(ask())
    events = []
    asyncio.run(
        harness.run(terminal.task, table=table, width=1, generations=2, on_event=events.append, **shared)
    )
    assert [event.unmetered_calls for event in events if event.kind == "candidate"] == [1, 2]
