"""Schedules. tests/schedulers has the real cron and the validators, and tests/crashes the long campaign."""

import codecs
import plistlib
import subprocess
from decimal import Decimal

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, KEY, Raw, Says
from tests.support.terminal import one_better

pytestmark = pytest.mark.slow

FULL = Says(ABSTAIN, output_tokens=1000)


def loop(terminal, *extra, **limits):
    return terminal.harness(*terminal.schedule("run", "--no-sandbox", *extra, every="0.01s", **limits))


def events(provider):
    return [notice["event"] for notice in provider.others]


@pytest.fixture(autouse=True)
def _webhook(terminal, provider):
    provider.pages["/hook"] = Raw(200)
    terminal.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"


def test_the_budget_is_a_total_that_a_restart_does_not_refill_and_its_end_is_told_once(terminal, provider):
    provider.script(ENGINEER, FULL)
    assert [loop(terminal, budget="0.08").code for _ in range(2)] == [3, 3]
    tick = terminal.harness("schedule", "tick")
    assert tick.code == 3
    assert tick.err == ""
    assert events(provider) == ["budget_reached"]
    status = terminal.schedule_status
    assert status["halted"] == "budget_spent"
    assert status["next_tick"] is None
    assert 0 < Decimal(status["spent_usd"]) == provider.bill <= Decimal("0.08")
    assert loop(terminal, "--ticks", 1, budget=1).code == 0


def test_ticks_go_on_from_the_best_outlast_an_outage_and_give_up_with_no_gain(terminal, provider):
    provider.script(ENGINEER, one_better, Raw(404), Raw(404), one_better, ABSTAIN)
    assert loop(terminal, "--give-up-after", 2).code == 0
    status = terminal.schedule_status
    assert status["ticks"] == 6
    assert status["best_score"] == 98
    assert status["halted"] == "no_gain"
    assert events(provider) == ["new_best", "failed_closed", "new_best", "schedule_halted"]


def test_ticks_that_only_lose_money_halt_it_under_that_name(terminal, provider):
    provider.script(ENGINEER, Says(ABSTAIN, breaks=True))
    assert loop(terminal, "--give-up-after", 1).code == 4
    assert "spent money and finished no candidate" in provider.others[-1]["text"]


def test_a_tick_has_its_own_cap(terminal, provider):
    provider.script(ENGINEER, FULL)
    loop(terminal, "--tick-budget", "0.07", "--generations", 100, "--ticks", 2)
    spent = [nanos for (nanos,) in terminal.query("SELECT spent_nanos FROM ticks")]
    assert [0 < nanos <= 70_000_000 for nanos in spent] == [True, True]


def test_a_standing_cap_pauses_it_and_does_not_end_it(terminal, provider):
    provider.script(ENGINEER, one_better)
    terminal.harness("budget", "set", 0, "--per", "day")
    loop(terminal, "--ticks", 3)
    assert provider.requests == []
    assert events(provider) == ["budget_reached"]
    terminal.harness("budget", "remove", "--per", "day")
    assert terminal.harness("schedule", "tick").code == 0
    assert terminal.schedule_status["best_score"] == 99


def test_a_tick_that_finds_another_running_exits_75_and_remove_ends_it(terminal, held):
    process = terminal.start(*terminal.schedule("run", "--no-sandbox"))
    assert held.arrived.wait(60)
    assert terminal.harness("schedule", "tick").code == 75
    assert terminal.schedule_status["last_tick"]["outcome"] == "running"
    terminal.harness("schedule", "remove")
    held.release.set()
    assert terminal.finish(process).code in (0, 130)


def test_keys_come_from_an_env_file_as_windows_saves_it(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    address = terminal.environment.pop("OPENROUTER_BASE_URL")
    del terminal.environment["OPENROUTER_API_KEY"]
    text = f'export OPENROUTER_API_KEY="{KEY}"\r\n# clé\r\n\r\nOPENROUTER_BASE_URL = {address} \r\n'
    (terminal.home / "my keys").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert loop(terminal, "--env-file", "my keys", "--ticks", 1).code == 0
    assert provider.keys == {f"Bearer {KEY}"}
    assert not [
        path for path in terminal.ledger.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_print_shows_absolute_paths_and_no_key_and_its_command_works(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    terminal.write_keys()
    out = terminal.harness(*terminal.schedule("install", "--timer", "launchd", "--print")).out
    agent = plistlib.loads(out.encode())
    assert agent["ProgramArguments"][-4:] == ["tick", str(terminal.task), "--ledger", str(terminal.ledger)]
    assert agent["StartInterval"] == 1800
    assert (KEY in out) is False
    assert (terminal.home / "Library").exists() is False
    subprocess.run(agent["ProgramArguments"], env={}, check=True, capture_output=True)
    assert len(provider.requests) == 1
    del terminal.environment["OPENROUTER_API_KEY"]
    assert "holds the value of OPENROUTER_API_KEY" in terminal.harness("steer", f"Use {KEY}").err


@pytest.mark.parametrize(
    ("keys", "every", "cause"),
    [
        ("", "30m", "put OPENROUTER_API_KEY in"),
        (f"A=1\n\n{KEY}\n", "30m", "line 3: expected NAME=value"),
        ("OPENROUTER_API_KEY=x", "30", "such as 30m"),
        ("OPENROUTER_API_KEY=x", "45m", "minutes that divide an hour"),
    ],
)
def test_what_a_tick_would_trip_over_is_refused_now(terminal, keys, every, cause):
    (terminal.home / ".env").write_text(keys)
    result = terminal.harness(*terminal.schedule("install", "--timer", "cron", "--print", every=every))
    assert result.code == 2
    assert cause in result.err
    assert (KEY in result.err) is False
