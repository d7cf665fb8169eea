"""A step that crashes loses no gain that has been paid for."""

import pytest

from tests.research.search.value_task import (
    QUICK,
    creating_flag,
    exported_value,
    proposes_value,
    run_unsandboxed,
    write_value_task,
)
from tests.support.provider import ENGINEER

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("rule", "build"),
    [
        ("assert not (score == 50 and has('late') and count('crashes') == 1)", ""),
        ("assert not (score == 50 and has('late') and count('crashes') <= 4)", ""),
        ("", "grep -q 50 value && [ -e {home}/late ] && mkdir {home}/crashed && exit 1;"),
    ],
    ids=["the scorer, once", "the scorer, four times", "the build, once"],
)
def test_a_crash_on_the_earlier_best_does_not_lose_it(terminal, provider, rule, build):
    write_value_task(terminal, rule, settings=QUICK, build=build.format(home=terminal.home))
    provider.script(ENGINEER, proposes_value(50), proposes_value(90))
    run_unsandboxed(terminal)
    (terminal.home / "late").touch()
    assert run_unsandboxed(terminal).json["baseline_score"] == 50
    assert exported_value(terminal) == "50"


def test_a_scorer_that_keeps_crashing_on_the_earlier_best_stops_the_run_before_it_spends(terminal, provider):
    write_value_task(terminal, "assert not (score == 50 and has('late'))", settings=QUICK)
    provider.script(ENGINEER, proposes_value(50), proposes_value(90))
    run_unsandboxed(terminal)
    (terminal.home / "late").touch()
    result = run_unsandboxed(terminal)
    assert result.code == 4
    assert result.json["spent_usd"] == "0"
    assert exported_value(terminal) == "50"


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_crash_on_a_gain_that_was_paid_for_does_not_lose_it(terminal, provider, turn):
    write_value_task(terminal, f"assert not (score == 50 and count('own') == {turn})", settings=QUICK)
    provider.script(ENGINEER, proposes_value(50))
    assert run_unsandboxed(terminal).json["best_score"] == 50


@pytest.mark.parametrize("step", ["inputs", "build", "stages"])
def test_a_crash_at_a_step_other_than_the_scorer_does_not_lose_a_gain(terminal, provider, step):
    dies_once = f"[ -e {terminal.home}/late ] && mkdir {terminal.home}/crashed && kill -9 $$;"
    if step == "build":
        write_value_task(terminal, settings=QUICK, build=dies_once)
    else:
        header = "[inputs]" if step == "inputs" else "[[stages]]"
        command = f'command = ["sh", "-c", "{dies_once} python -S score.py; true"]'
        write_value_task(terminal, settings=f"{QUICK}\n{header}\n{command}")
    provider.script(ENGINEER, creating_flag(terminal, "late", proposes_value(50)))
    assert run_unsandboxed(terminal).json["best_score"] == 50
    assert (terminal.home / "crashed").exists()
    assert len(provider.sent_to(ENGINEER)) == 1


def test_a_scorer_that_was_down_is_tried_again_on_resume(terminal, provider):
    write_value_task(terminal, "assert not has('down')", settings=QUICK)
    provider.script(ENGINEER, creating_flag(terminal, "down", proposes_value(50)))
    assert run_unsandboxed(terminal).code == 4
    (terminal.home / "down").unlink()
    assert terminal.resume().json["best_score"] == 50
    assert len(provider.sent_to(ENGINEER)) == 1
