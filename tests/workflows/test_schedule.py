"""Schedules. tests/schedulers has the real cron and the validators, and tests/crashes the long campaign."""

import codecs
import plistlib
import subprocess
from decimal import Decimal

import pytest

from tests.provider import ABSTAIN, ENGINEER, KEY, Raw, Says
from tests.user import one_better

FULL = Says(ABSTAIN, output_tokens=1000)


def loop(user, *extra, **limits):
    return user.harness(*user.schedule("run", "--no-sandbox", *extra, every="0.01s", **limits))


def events(provider):
    return [notice["event"] for notice in provider.others]


@pytest.fixture(autouse=True)
def _webhook(user, provider):
    provider.pages["/hook"] = Raw(200)
    user.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"


def test_the_budget_is_a_total_that_a_restart_does_not_refill_and_its_end_is_told_once(user, provider):
    provider.script(ENGINEER, FULL)
    assert [loop(user, budget="0.08").code for _ in range(2)] == [3, 3]
    tick = user.harness("schedule", "tick")
    assert (tick.code, tick.err, events(provider)) == (3, "", ["budget_reached"])
    status = user.schedule_status
    assert (status["halted"], status["next_tick"]) == ("budget_spent", None)
    assert 0 < Decimal(status["spent_usd"]) == provider.bill <= Decimal("0.08")
    assert loop(user, "--ticks", 1, budget=1).code == 0


def test_ticks_go_on_from_the_best_outlast_an_outage_and_give_up_with_no_gain(user, provider):
    provider.script(ENGINEER, one_better, Raw(404), Raw(404), one_better, ABSTAIN)
    assert loop(user, "--give-up-after", 2).code == 0
    status = user.schedule_status
    assert (status["ticks"], status["best_score"], status["halted"]) == (6, 98, "no_gain")
    assert events(provider) == ["new_best", "failed_closed", "new_best", "schedule_halted"]


def test_ticks_that_only_lose_money_halt_it_under_that_name(user, provider):
    provider.script(ENGINEER, Says(ABSTAIN, breaks=True))
    assert loop(user, "--give-up-after", 1).code == 4
    assert "spent money and finished no candidate" in provider.others[-1]["text"]


def test_a_tick_has_its_own_cap(user, provider):
    provider.script(ENGINEER, FULL)
    loop(user, "--tick-budget", "0.07", "--generations", 100, "--ticks", 2)
    spent = [nanos for (nanos,) in user.query("SELECT spent_nanos FROM ticks")]
    assert [0 < nanos <= 70_000_000 for nanos in spent] == [True, True]


def test_a_standing_cap_pauses_it_and_does_not_end_it(user, provider):
    provider.script(ENGINEER, one_better)
    user.harness("budget", "set", 0, "--per", "day")
    loop(user, "--ticks", 3)
    assert (provider.requests, events(provider)) == ([], ["budget_reached"])
    user.harness("budget", "remove", "--per", "day")
    assert (user.harness("schedule", "tick").code, user.schedule_status["best_score"]) == (0, 99)


def test_a_tick_that_finds_another_running_exits_75_and_remove_ends_it(user, held):
    process = user.start(*user.schedule("run", "--no-sandbox"))
    assert held.arrived.wait(60)
    assert user.harness("schedule", "tick").code == 75
    assert user.schedule_status["last_tick"]["outcome"] == "running"
    user.harness("schedule", "remove")
    held.release.set()
    assert user.finish(process).code in (0, 130)


def test_keys_come_from_an_env_file_as_windows_saves_it(user, provider):
    provider.script(ENGINEER, ABSTAIN)
    address = user.environment.pop("OPENROUTER_BASE_URL")
    del user.environment["OPENROUTER_API_KEY"]
    text = f'export OPENROUTER_API_KEY="{KEY}"\r\n# clé\r\n\r\nOPENROUTER_BASE_URL = {address} \r\n'
    (user.home / "my keys").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert (loop(user, "--env-file", "my keys", "--ticks", 1).code, provider.keys) == (0, {f"Bearer {KEY}"})
    assert not [
        path for path in user.ledger.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_print_shows_absolute_paths_and_no_key_and_its_command_works(user, provider):
    provider.script(ENGINEER, ABSTAIN)
    user.write_keys()
    out = user.harness(*user.schedule("install", "--timer", "launchd", "--print")).out
    agent = plistlib.loads(out.encode())
    assert agent["ProgramArguments"][-4:] == ["tick", str(user.task), "--ledger", str(user.ledger)]
    assert (agent["StartInterval"], KEY in out, (user.home / "Library").exists()) == (1800, False, False)
    subprocess.run(agent["ProgramArguments"], env={}, check=True, capture_output=True)
    assert len(provider.requests) == 1
    del user.environment["OPENROUTER_API_KEY"]
    assert "holds the value of OPENROUTER_API_KEY" in user.harness("steer", f"Use {KEY}").err


@pytest.mark.parametrize(
    ("keys", "every", "cause"),
    [
        ("", "30m", "put OPENROUTER_API_KEY in"),
        (f"A=1\n\n{KEY}\n", "30m", "line 3: expected NAME=value"),
        ("OPENROUTER_API_KEY=x", "30", "such as 30m"),
        ("OPENROUTER_API_KEY=x", "45m", "minutes that divide an hour"),
    ],
)
def test_what_a_tick_would_trip_over_is_refused_now(user, keys, every, cause):
    (user.home / ".env").write_text(keys)
    result = user.harness(*user.schedule("install", "--timer", "cron", "--print", every=every))
    assert (result.code, cause in result.err, KEY in result.err) == (2, True, False)
