"""Every way that a run ends."""

import shutil
import signal
from decimal import Decimal

import pytest

from tests.support.dispatch import table_text
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Raw, Says, endpoint, envelope
from tests.support.terminal import costing, processes_with, proposes, sleeper, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("budget", "share"), [("0.15", "0.5"), ("2.3", "0.95")])
def test_64_lanes_stop_at_the_budget_with_the_ledger_equal_to_the_bill(terminal, provider, budget, share):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=1000, delay=0.05))
    result = terminal.run(width=64, generations=100, budget=budget)
    assert result.code == 3
    assert result.json["status"] == "budget_exhausted"
    assert Decimal(budget) * Decimal(share) <= provider.bill <= Decimal(budget)
    assert Decimal(result.json["spent_usd"]) == provider.bill
    assert (terminal.ledger / "runs" / result.json["run_id"] / "report.txt").exists()


def test_enough_is_kept_back_to_judge_what_is_started(terminal, provider):
    provider.script(ENGINEER, Says(costing(50), output_tokens=1000))
    provider.script(FALSIFIER, Says(envelope("survive"), output_tokens=1000))
    result = terminal.run(width=8, generations=100, budget="0.06")
    assert result.code == 3
    assert result.json["best_score"] == 50
    assert "unfinished" not in terminal.fates


def test_a_budget_too_small_to_judge_anything_buys_nothing(terminal, provider):
    result = terminal.run(budget="0.02")
    assert result.code == 3
    assert result.json["spent_usd"] == "0"
    assert provider.requests == []


def test_nothing_is_bought_that_the_reviewer_could_never_judge(terminal, provider):
    terminal.routes.write_text(table_text(extra="budget_usd = 0.001"))
    capped = terminal.run()
    terminal.routes.write_text(table_text())
    provider.endpoints[REVIEWER] = [endpoint(context_length=100)]
    assert capped.code == 3
    assert terminal.run().code == 4
    assert provider.requests == []
    assert "reviewer could cost" in capped.err


def test_patience_counts_generations_since_the_last_gain(terminal, provider):
    provider.script(ENGINEER, ABSTAIN, costing(50), ABSTAIN)
    result = terminal.run("--patience", 2, generations=100)
    assert result.json["candidates"] == 4
    assert result.json["stop_reason"] == "no gain in 2 generations"


def test_a_free_provider_does_not_run_for_ever(terminal, provider):
    terminal.routes.write_text(table_text(extra="[providers.openrouter]\nfree = true"))
    provider.script(ENGINEER, Says(ABSTAIN, reports=("tokens",)))
    result = terminal.harness("run", terminal.task, "--routes", terminal.routes, "--budget", 0, "--json")
    assert result.code == 0
    assert result.json["candidates"] == 40
    assert result.json["spent_usd"] == "0"


def test_minutes(terminal, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.7))
    result = terminal.run("--minutes", 0.01, generations=100)
    assert result.code == 0
    assert result.json["stop_reason"] == "reached its limit of 0.01 min"


def test_a_role_that_fails_its_probe_stops_the_run_before_the_first_dollar(terminal, provider):
    del provider.endpoints[REVIEWER]
    result = terminal.run()
    assert result.code == 4
    assert provider.requests == []
    assert f"openrouter:{REVIEWER}: it is not in OpenRouter's catalogue" in result.err


def test_one_lanes_failure_lets_the_others_paid_calls_finish(terminal, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=1), Raw(401))
    assert terminal.run(width=2, generations=5).code == 4
    assert sorted(terminal.query("SELECT basis FROM settlements")) == [("billed",), ("released",)]


def test_a_scorer_that_breaks_stops_the_run(terminal, provider):
    switch = terminal.home / "broken"
    terminal.change("score.py", "numbers = ", f"assert not os.path.exists({str(switch)!r})\nnumbers = ")
    provider.script(ENGINEER, lambda _: switch.touch() or costing(50))
    result = terminal.run("--no-sandbox", generations=5)
    assert result.code == 4
    assert len(provider.requests) == 1
    assert "the scorer no longer works" in result.json["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_drains_the_calls_in_flight(terminal, provider, held, number):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # these tests may be under nohup themselves
    process = terminal.start_run(generations=100)
    signal.signal(signal.SIGHUP, inherited)
    assert held.arrived.wait(60)
    process.send_signal(number)
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    held.release.set()
    result = terminal.finish(process)
    assert result.code == 130
    assert result.json["status"] == "interrupted"
    assert len(provider.requests) == 1
    assert Decimal(result.json["spent_usd"]) == provider.bill


def test_a_second_signal_stops_at_once_and_charges_what_was_in_flight(terminal, held):
    process = terminal.start_run()
    assert held.arrived.wait(60)
    process.send_signal(signal.SIGINT)
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    process.send_signal(signal.SIGINT)
    assert terminal.finish(process).code == 130
    assert terminal.query("SELECT basis FROM settlements") == [("assumed",)]


def test_a_live_run_holds_its_task_and_a_killed_one_is_charged_in_full(terminal, held):
    process = terminal.start_run()
    assert held.arrived.wait(60)
    assert terminal.run().code == 75
    live = terminal.harness("report", "--format", "json").json
    assert live["status"] == "running"
    assert live["spent_usd"] == "0"
    process.kill()
    terminal.finish(process)
    dead = terminal.harness("report", "--format", "json").json
    assert dead["status"] == "interrupted"
    assert dead["held_usd"] == "0"
    assert dead["spent_usd"] == dead["rows"][0]["assumed_usd"] == live["held_usd"] != "0"
    assert "interrupted calls" in (terminal.ledger / "runs" / dead["run_id"] / "report.html").read_text()


@pytest.mark.parametrize(("times", "basis"), [(1, "billed"), (2, "assumed")])
def test_harness_stop_drains_and_a_second_ends_at_once(terminal, held, times, basis):
    process = terminal.start_run("--no-sandbox", generations=100)
    assert held.arrived.wait(60)
    assert [terminal.harness("stop").code for _ in range(times)] == [0] * times
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    if times == 1:
        held.release.set()
    assert terminal.finish(process).code == 130
    assert terminal.query("SELECT basis FROM settlements") == [(basis,)]


def test_a_candidate_does_not_outlive_a_kill(terminal, provider):
    lingering = sleeper()
    provider.script(ENGINEER, proposes(f"import os; os.system('setsid {lingering} & wait')"))
    with terminal.start_run() as process:
        wait_until(lambda: processes_with(lingering))
        process.kill()
    wait_until(lambda: not processes_with(lingering))


def test_a_metered_program_does_not_outlive_a_kill(terminal):
    with terminal.start(
        "meter", "--budget", 1, "--", "sh", "-c", f"touch begun; {(lingering := sleeper())}; :"
    ) as meter:
        wait_until((terminal.home / "begun").exists)
        meter.kill()
    wait_until(lambda: not processes_with(lingering))


@pytest.mark.skipif(not shutil.which("bwrap"), reason="it makes the small disk")
@pytest.mark.parametrize("megabytes", [0.01, 8])
def test_a_full_disk_stops_the_run_before_it_spends(terminal, provider, megabytes):
    small = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        str(int(megabytes * 2**20)),
        "--tmpfs",
        terminal.ledger,
    ]
    result = terminal.harness("run", terminal.task, "--routes", terminal.routes, "--budget", 10, under=small)
    assert result.code in (2, 4)
    assert "ledger" in result.err
    assert provider.requests == []


def test_a_ledger_that_cannot_be_written_stops_the_run_before_its_next_request(terminal, provider, held):
    process = terminal.start_run("--no-sandbox", generations=100)
    assert held.arrived.wait(60)
    terminal.query("CREATE TRIGGER broken BEFORE INSERT ON reservations BEGIN SELECT RAISE(FAIL, 'I/O'); END")
    held.release.set()
    assert terminal.finish(process).code == 4
    assert len(provider.requests) == 1
    assert terminal.spent == provider.bill
