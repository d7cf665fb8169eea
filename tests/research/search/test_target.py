"""A task's `target`, which ends a search, and its `min_gain`, below which no judge is paid."""

import pytest

from harness.research.task.loading import load_task
from tests.research.search.value_task import QUICK, proposes_value, report_headline, write_value_task
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, Raw


@pytest.mark.parametrize(
    ("direction", "score", "leader", "counts"),
    [
        ("minimize", 99.5, 100, False),
        ("minimize", 98, 100, True),
        ("minimize", -100.5, -100, False),
        ("minimize", -102, -100, True),
        ("maximize", -99.5, -100, False),
        ("maximize", -98, -100, True),
        ("maximize", 1e-300, 0, True),
        ("maximize", 0, 0, False),
        ("minimize", -500, -499.9, True),  # it meets the target
        ("minimize", -500, -500, False),
    ],
)
def test_a_gain_is_a_share_of_the_size_of_the_leaders_score(terminal, direction, score, leader, counts):
    target = -500 if direction == "minimize" else 500
    write_value_task(terminal, direction=direction, settings=f"min_gain = 0.01\ntarget = {target}")
    assert load_task(terminal.task, terminal.ledger).is_worth_judging(score, leader) == counts


@pytest.mark.slow
def test_a_run_pays_no_judge_for_a_tiny_gain_and_stops_at_its_target(terminal, provider):
    write_value_task(terminal, settings=f"{QUICK}\ntarget = 50\nmin_gain = 0.01")
    provider.script(ENGINEER, *map(proposes_value, [99.5, 50.1, 50]))
    first = terminal.run("--no-sandbox", generations=2).json
    assert (first["target"], first["target_gap"]) == (50, pytest.approx(0.1))
    assert "50; the best is 0.1 short of it (0.2%)" in report_headline(terminal)
    assert "The target is 50. This program is 50 short of it" in prompt_of(provider.requests[0])
    [(detail,)] = terminal.query("SELECT detail FROM candidates WHERE status = 'not_better'")
    assert "gain of 0.005" in detail
    assert "less than min_gain" in detail

    second = terminal.run("--no-sandbox", generations=5).json
    assert terminal.fates == ["not_better", "promoted", "promoted"]
    assert second["stop_reason"] == f"{second['best_candidate']} meets the target of 50"
    assert (second["status"], second["target_gap"]) == ("completed", 0)
    assert [request["model"] for request in provider.requests].count(FALSIFIER) == 2

    paid = len(provider.requests)
    terminal.change("task.toml", "target = 50\nmin_gain = 0.01", "target = 60")
    tick = terminal.harness(*terminal.schedule("run", "--no-sandbox"))
    assert tick.code == 0
    assert terminal.schedule_status["halted"] == "target_met"
    assert "the baseline already meets the target of 60" in tick.err
    assert len(provider.requests) == paid
    assert len(terminal.query("SELECT DISTINCT scorer FROM candidates")) == 1


@pytest.mark.slow
def test_a_resume_stops_at_a_target_that_was_set_since(terminal, provider):
    write_value_task(terminal, settings=QUICK)
    provider.script(ENGINEER, proposes_value(90), Raw(401, {"error": {"message": "a bad key"}}))
    assert terminal.run("--no-sandbox", generations=5).json["status"] == "failed_closed"
    paid = len(provider.requests)
    terminal.change("task.toml", QUICK, f"{QUICK}\ntarget = 95")
    resumed = terminal.resume().json
    assert (resumed["status"], resumed["target"], resumed["target_gap"]) == ("completed", 95, 0)
    assert "meets the target of 95" in resumed["stop_reason"]
    assert len(provider.requests) == paid
