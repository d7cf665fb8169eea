"""Scores and gains stay true when the machine's speed changes during a run."""

import re

import pytest

from tests.research.search.value_task import (
    QUICK,
    creating_flag,
    proposes_value,
    report_headline,
    run_unsandboxed,
    write_value_task,
)
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Raw, envelope
from tests.support.terminal import wait_until

pytestmark = pytest.mark.slow

RISING_LOAD = """
draw = random.Random(count("runs"))
score *= draw.uniform(1, 4) if has("load") else draw.uniform(0.98, 1.02)
"""


def test_half_the_work_on_a_machine_that_slows_down_is_about_half_the_score(terminal, provider):
    write_value_task(terminal, RISING_LOAD, start=1)
    provider.script(ENGINEER, creating_flag(terminal, "load", proposes_value(0.5)))
    result = run_unsandboxed(terminal).json
    assert result["gain"] == pytest.approx(0.5, abs=0.15)
    assert result["gain_interval"][0] < 0.5 < result["gain_interval"][1]
    assert 1 < result["baseline_score"] < 4
    assert 0.5 < result["best_score"] < 2
    assert re.search(r"\(-[\d.]+%\), with a 95% interval of -[\d.]+% to -[\d.]+%", report_headline(terminal))
    [shown] = re.findall(r"parent.score = (.*)", prompt_of(provider.sent_to(FALSIFIER)[0]))
    assert float(shown) == result["baseline_score"]


def test_gains_made_under_different_loads_add_up_in_the_run_and_in_the_campaign(terminal, provider):
    write_value_task(
        terminal, 'score *= (3 if has("high") else 2 if has("raised") else 1) + count("runs") % 7 / 1000'
    )
    first, second, third = map(proposes_value, [50, 25, 10])
    provider.script(
        ENGINEER, first, creating_flag(terminal, "raised", second), creating_flag(terminal, "high", third)
    )
    assert run_unsandboxed(terminal, generations=2).json["gain"] == pytest.approx(0.75, abs=0.01)
    assert run_unsandboxed(terminal).json["gain"] == pytest.approx(0.6, abs=0.01)
    [campaign] = terminal.harness("report", "--task", terminal.task, "--json").json["tasks"]
    assert campaign["gain"] == pytest.approx(0.9, abs=0.01)
    assert campaign["best_score"] == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize(
    ("load", "value", "best"), [(3, 50, 150), (2, 50, 100), (0.5, 150, 50)], ids=["slower", "a tie", "faster"]
)
def test_a_leader_that_seemed_exact_is_measured_again_when_the_machine_changes(
    terminal, provider, load, value, best
):
    write_value_task(terminal, f'score *= {load} if has("load") else 1')
    provider.script(ENGINEER, creating_flag(terminal, "load", proposes_value(value)))
    result = run_unsandboxed(terminal).json
    assert result["baseline_score"] == 100 * load
    assert result["best_score"] == best


def test_a_gain_that_waits_for_its_judge_while_the_load_rises_is_measured_again(terminal, provider):
    def late_approval(_):
        (terminal.home / "load").touch()
        wait_until(lambda: "not_better" in terminal.fates)
        return envelope("approve")

    def worse_under_load(_):
        wait_until((terminal.home / "load").exists)
        return proposes_value(150)

    write_value_task(terminal, 'score *= 4 if has("load") else 1', settings=QUICK)
    provider.script(ENGINEER, proposes_value(50), worse_under_load)
    provider.script(REVIEWER, late_approval)
    result = run_unsandboxed(terminal, width=2).json
    assert result["baseline_score"] == 400
    assert result["best_score"] == 200


@pytest.mark.parametrize("changed", ["load", "my tâsk/notes.txt"], ids=["the machine", "the task"])
def test_a_noisy_gain_is_judged_once_whatever_changes_before_a_resume(terminal, provider, changed):
    write_value_task(
        terminal, 'score *= (2 if has("load") else 1) + count("runs") % 7 / 1000', settings=QUICK
    )
    provider.script(ENGINEER, proposes_value(50))
    provider.script(REVIEWER, Raw(401), envelope("approve"))
    assert run_unsandboxed(terminal).code == 4
    (terminal.home / changed).touch()
    assert terminal.resume().json["gain"] == pytest.approx(0.5, abs=0.01)
    assert len(provider.sent_to(FALSIFIER)) == 1
