"""Every way that a run ends."""

import shutil
import signal
from decimal import Decimal

import pytest

from tests.desk import table_text
from tests.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Raw, Says, endpoint, envelope
from tests.user import costing, processes_with, proposes, sleeper, wait_until


@pytest.mark.parametrize(("budget", "share"), [("0.15", "0.5"), ("2.3", "0.95")])
def test_64_lanes_stop_at_the_budget_with_the_ledger_equal_to_the_bill(user, provider, budget, share):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=1000, delay=0.05))
    result = user.run(width=64, generations=100, budget=budget)
    assert (result.code, result.json["status"]) == (3, "budget_exhausted")
    assert Decimal(budget) * Decimal(share) <= provider.bill <= Decimal(budget)
    assert Decimal(result.json["spent_usd"]) == provider.bill
    assert (user.ledger / "runs" / result.json["run_id"] / "report.txt").exists()


def test_enough_is_kept_back_to_judge_what_is_started(user, provider):
    provider.script(ENGINEER, Says(costing(50), output_tokens=1000))
    provider.script(FALSIFIER, Says(envelope("survive"), output_tokens=1000))
    result = user.run(width=8, generations=100, budget="0.06")
    assert (result.code, result.json["best_score"]) == (3, 50)
    assert "unfinished" not in user.fates


def test_a_budget_too_small_to_judge_anything_buys_nothing(user, provider):
    result = user.run(budget="0.02")
    assert (result.code, result.json["spent_usd"], provider.requests) == (3, "0", [])


def test_nothing_is_bought_that_the_reviewer_could_never_judge(user, provider):
    user.routes.write_text(table_text(extra="budget_usd = 0.001"))
    capped = user.run()
    user.routes.write_text(table_text())
    provider.endpoints[REVIEWER] = [endpoint(context_length=100)]
    assert (capped.code, user.run().code, provider.requests) == (3, 4, [])
    assert "reviewer could cost" in capped.err


def test_patience_counts_generations_since_the_last_gain(user, provider):
    provider.script(ENGINEER, ABSTAIN, costing(50), ABSTAIN)
    result = user.run("--patience", 2, generations=100)
    assert (result.json["candidates"], result.json["stop_reason"]) == (4, "no gain in 2 generations")


def test_a_free_provider_does_not_run_for_ever(user, provider):
    user.routes.write_text(table_text(extra="[providers.openrouter]\nfree = true"))
    provider.script(ENGINEER, Says(ABSTAIN, reports=("tokens",)))
    result = user.harness("run", user.task, "--routes", user.routes, "--budget", 0, "--json")
    assert (result.code, result.json["candidates"], result.json["spent_usd"]) == (0, 40, "0")


def test_minutes(user, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.7))
    result = user.run("--minutes", 0.01, generations=100)
    assert (result.code, result.json["stop_reason"]) == (0, "reached its limit of 0.01 min")


def test_a_role_that_fails_its_probe_stops_the_run_before_the_first_dollar(user, provider):
    del provider.endpoints[REVIEWER]
    result = user.run()
    assert (result.code, provider.requests) == (4, [])
    assert f"openrouter:{REVIEWER}: it is not in OpenRouter's catalogue" in result.err


def test_one_lanes_failure_lets_the_others_paid_calls_finish(user, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=1), Raw(400))
    assert user.run(width=2, generations=5).code == 4
    assert sorted(user.query("SELECT basis FROM settlements")) == [("billed",), ("released",)]


def test_a_scorer_that_breaks_stops_the_run(user, provider):
    switch = user.home / "broken"
    user.change("score.py", "numbers = ", f"assert not os.path.exists({str(switch)!r})\nnumbers = ")
    provider.script(ENGINEER, lambda _: switch.touch() or costing(50))
    result = user.run("--no-sandbox", generations=5)
    assert (result.code, len(provider.requests)) == (4, 1)
    assert "the scorer no longer works" in result.json["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_drains_the_calls_in_flight(user, provider, held, number):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # these tests may be under nohup themselves
    process = user.start_run(generations=100)
    signal.signal(signal.SIGHUP, inherited)
    assert held.arrived.wait(60)
    process.send_signal(number)
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    held.release.set()
    result = user.finish(process)
    assert (result.code, result.json["status"], len(provider.requests)) == (130, "interrupted", 1)
    assert Decimal(result.json["spent_usd"]) == provider.bill


def test_a_second_signal_stops_at_once_and_charges_what_was_in_flight(user, held):
    process = user.start_run()
    assert held.arrived.wait(60)
    process.send_signal(signal.SIGINT)
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    process.send_signal(signal.SIGINT)
    assert user.finish(process).code == 130
    assert user.query("SELECT basis FROM settlements") == [("assumed",)]


def test_a_live_run_holds_its_task_and_a_killed_one_is_charged_in_full(user, held):
    process = user.start_run()
    assert held.arrived.wait(60)
    assert user.run().code == 75
    live = user.harness("report", "--format", "json").json
    assert (live["status"], live["spent_usd"]) == ("running", "0")
    process.kill()
    user.finish(process)
    dead = user.harness("report", "--format", "json").json
    assert (dead["status"], dead["held_usd"]) == ("interrupted", "0")
    assert dead["spent_usd"] == dead["rows"][0]["assumed_usd"] == live["held_usd"] != "0"
    assert "interrupted calls" in (user.ledger / "runs" / dead["run_id"] / "report.html").read_text()


@pytest.mark.parametrize(("times", "basis"), [(1, "billed"), (2, "assumed")])
def test_harness_stop_drains_and_a_second_ends_at_once(user, held, times, basis):
    process = user.start_run("--no-sandbox", generations=100)
    assert held.arrived.wait(60)
    assert [user.harness("stop").code for _ in range(times)] == [0] * times
    next(line for line in process.stderr if "finishing the calls in flight" in line)
    if times == 1:
        held.release.set()
    assert (user.finish(process).code, user.query("SELECT basis FROM settlements")) == (130, [(basis,)])


def test_a_candidate_does_not_outlive_a_kill(user, provider):
    lingering = sleeper()
    provider.script(ENGINEER, proposes(f"import os; os.system('setsid {lingering} & wait')"))
    with user.start_run() as process:
        wait_until(lambda: processes_with(lingering))
        process.kill()
    wait_until(lambda: not processes_with(lingering))


def test_a_metered_program_does_not_outlive_a_kill(user):
    with user.start(
        "meter", "--budget", 1, "--", "sh", "-c", f"touch begun; {(lingering := sleeper())}; :"
    ) as meter:
        wait_until((user.home / "begun").exists)
        meter.kill()
    wait_until(lambda: not processes_with(lingering))


@pytest.mark.skipif(not shutil.which("bwrap"), reason="it makes the small disk")
@pytest.mark.parametrize("megabytes", [0.01, 8])
def test_a_full_disk_stops_the_run_before_it_spends(user, provider, megabytes):
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(int(megabytes * 2**20)), "--tmpfs", user.ledger]
    result = user.harness("run", user.task, "--routes", user.routes, "--budget", 10, under=small)
    assert (result.code in (2, 4), "ledger" in result.err, provider.requests) == (True, True, [])


def test_a_ledger_that_cannot_be_written_stops_the_run_before_its_next_request(user, provider, held):
    process = user.start_run("--no-sandbox", generations=100)
    assert held.arrived.wait(60)
    user.query("CREATE TRIGGER broken BEFORE INSERT ON reservations BEGIN SELECT RAISE(FAIL, 'I/O'); END")
    held.release.set()
    assert (user.finish(process).code, len(provider.requests), user.spent) == (4, 1, provider.bill)
