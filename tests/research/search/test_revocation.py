"""A leader that fails later is revoked, and the best that still stands leads again."""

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


@pytest.mark.parametrize("runs", [[2], [1, 1]], ids=["in its own run", "at the next start"])
def test_a_leader_that_fails_later_is_revoked(terminal, provider, runs):
    write_value_task(terminal, "valid = valid and not (score == 50 and has('late'))", settings=QUICK)
    provider.script(ENGINEER, proposes_value(50), creating_flag(terminal, "late", proposes_value(150)))
    for generations in runs:
        result = run_unsandboxed(terminal, generations=generations).json
        (terminal.home / "late").touch()
    assert result["best_score"] == 100
    assert terminal.fates[0] == "revoked"
    assert exported_value(terminal) == "100"


def test_a_challenger_outlives_a_leader_that_is_revoked_beside_it(terminal, provider):
    write_value_task(
        terminal,
        "valid = valid and not (score == 70 and has('late'))\nscore += count('runs') % 3 / 10",
        settings=QUICK,
    )
    provider.script(ENGINEER, proposes_value(70), creating_flag(terminal, "late", proposes_value(50)))
    assert run_unsandboxed(terminal, generations=2).code == 0
    assert terminal.fates == ["revoked", "promoted"]


def test_after_a_revocation_the_best_is_the_best_that_still_stands(terminal, provider):
    rule = "valid = valid and not (score == 70 and has('late'))"
    write_value_task(
        terminal, f"{rule}\nscore *= (3 if has('load') else 1) + count('runs') % 3 / 1000", settings=QUICK
    )
    first, second, third = map(proposes_value, [80, 70, 95])
    provider.script(
        ENGINEER, first, creating_flag(terminal, "load", second), creating_flag(terminal, "late", third)
    )
    earlier = run_unsandboxed(terminal, generations=2).json["run_id"]
    run_unsandboxed(terminal)
    assert terminal.fates[1] == "revoked"
    assert terminal.fates[-1] == "promoted"
    assert exported_value(terminal) == "80"
    assert terminal.harness("report", earlier, "--json").json["gain"] == pytest.approx(0.2, abs=0.01)
