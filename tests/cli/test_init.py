"""A user's first steps: `harness init`, `harness doctor TASK`, and the examples."""

import json
import math
import runpy

import pytest

from harness.paths import SHIPPED
from tests.support.provider import ENGINEER
from tests.support.terminal import proposes

pytestmark = pytest.mark.slow

FAST_INVERSIONS = """\
import bisect
def count_inversions(numbers):
    seen, count = [], 0
    for number in numbers:
        count += len(seen) - bisect.bisect(seen, number)
        bisect.insort(seen, number)
    return count
"""


def test_a_new_workspace_runs_at_once_and_is_never_overwritten(terminal):
    del terminal.environment["HARNESS_LEDGER"]
    assert terminal.harness("init", "project").code == 0
    assert terminal.harness("init", "project").code == 2
    limits = ["--budget", 5, "--generations", 5, "--width", 1]
    result = terminal.harness("run", "task", "--rehearse", *limits, "--json", cwd=terminal.project).json
    assert result["best_score"] > result["baseline_score"]
    assert (terminal.project / "ledger/ledger.db").exists()


@pytest.mark.parametrize("other", [["--skill", "claude"], ["--bench", "true"]])
def test_an_example_is_refused_where_it_would_not_be_copied(terminal, other):
    result = terminal.harness("init", "--example", "faster", *other, cwd=terminal.task)
    assert result.code == 2
    assert "give only one" in result.err


def test_doctor_scores_the_baseline_and_prices_a_generation_for_nothing(terminal, provider):
    checks = terminal.harness("doctor", terminal.task, "--routes", terminal.routes, "--json").json["checks"]
    details = {check["name"]: check["detail"] for check in checks if check["section"] == "task"}
    assert details["baseline"].startswith("100; the same each time")
    assert details["generation"].startswith("about $0.01")
    assert provider.requests == []
    assert not terminal.ledger.exists()


def test_doctor_fails_if_the_baseline_is_invalid(terminal):
    terminal.change("program.py", "n + n", "n")
    assert terminal.harness("doctor", terminal.task, "--routes", terminal.routes).code == 2


@pytest.mark.parametrize(
    ("radius", "valid"), [(1 / 16, True), (math.nextafter(1 / 16, 1), False), (math.nan, False)]
)
def test_the_circle_checker_has_no_tolerance(radius, valid):
    circles = [[(1 + i % 6) / 8, (1 + i // 6) / 8, radius if i == 7 else 1 / 16] for i in range(26)]
    measure = runpy.run_path(SHIPPED / "examples/circles/score.py")["measure"]
    measurement = measure(json.dumps(circles))
    assert measurement["valid"] == valid
    assert measurement.get("score") == (26 / 16 if valid else None)


def test_the_faster_example_hides_its_inputs_and_checks_every_answer(terminal, provider):
    terminal.task = SHIPPED / "examples/faster"
    wrong_on_ties = FAST_INVERSIONS.replace("bisect.bisect(", "bisect.bisect_left(")
    provider.script(ENGINEER, proposes(wrong_on_ties, "inversions.py"))
    result = terminal.run()
    assert terminal.fates == ["invalid"]
    assert "the scorer is noisy" in result.err
    assert "true_count" not in json.dumps(provider.requests)
