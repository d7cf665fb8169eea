"""The fresh seeds that a gain must pass, and which failures on them count."""

import pytest

from tests.research.search.value_task import (
    QUICK,
    creating_flag,
    proposes_value,
    report_headline,
    run_unsandboxed,
    write_value_task,
)
from tests.support.provider import ENGINEER, FALSIFIER

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("noise", ["", "score += count('runs') % 3 / 10"], ids=["exact", "noisy"])
@pytest.mark.parametrize(
    ("direction", "value", "fault"),
    [
        ("minimize", 50, "valid = False"),
        ("minimize", 50, "score *= 100"),
        ("minimize", 5, "score *= 100"),
        ("maximize", 500, "score /= 100"),
    ],
)
def test_a_candidate_that_fails_only_its_last_fresh_seed_is_not_promoted(
    terminal, provider, noise, direction, value, fault
):
    write_value_task(
        terminal, f"if score == {value} and count('own') == 25: {fault}\n{noise}", direction=direction
    )
    provider.script(ENGINEER, proposes_value(value))
    run_unsandboxed(terminal)
    assert terminal.fates == ["unconfirmed"]
    assert provider.sent_to(FALSIFIER) == []


@pytest.mark.parametrize(("settings", "seeds"), [("", 25), ("confirm_seconds = 0.001", 3)])
def test_the_report_counts_the_seeds_and_a_slow_task_gets_fewer(terminal, provider, settings, seeds):
    write_value_task(terminal, settings=settings)
    provider.script(ENGINEER, proposes_value(50))
    result = run_unsandboxed(terminal).json
    assert result["seeds"] == seeds
    assert result["self_reported"] is False
    assert f"the best is the same on {seeds} fresh seeds" in report_headline(terminal)


@pytest.mark.parametrize("fault", ["valid = False", "raise SystemExit(1)"])
def test_a_seed_that_no_program_passes_is_no_verdict(terminal, provider, fault):
    rule = f"""seed = os.environ["HARNESS_SEED"]
if score == 50 and count("own") == 2: count(seed)
if has("count-" + seed): {fault}"""
    write_value_task(terminal, rule, settings=QUICK)
    provider.script(ENGINEER, proposes_value(50))
    assert run_unsandboxed(terminal).json["best_score"] == 50


@pytest.mark.parametrize(("crashes", "status"), [("3", "promoted"), ("3|38", "unconfirmed")])
def test_one_crash_of_the_build_is_forgiven_at_the_price_of_more_seeds(terminal, provider, crashes, status):
    runs = terminal.home / "runs"
    write_value_task(
        terminal,
        build=f"grep -q 50 value && echo >> {runs} && wc -l < {runs} | grep -qxE '{crashes}' && exit 1;",
    )
    provider.script(ENGINEER, proposes_value(50))
    run_unsandboxed(terminal)
    assert terminal.fates == [status]


def test_a_quick_candidate_has_all_its_seeds_however_slow_the_leader(terminal, provider):
    rule = "score += count('runs') % 3 / 10\nif score > 99 and has('late'): __import__('time').sleep(2)"
    write_value_task(terminal, rule, settings="confirm_seconds = 10")
    provider.script(ENGINEER, creating_flag(terminal, "late", proposes_value(50)))
    assert run_unsandboxed(terminal).json["seeds"] == 25
