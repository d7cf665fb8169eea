"""Whole nights in compressed time, on the default table and default flags, with every fault in each."""

import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.soak.episodes import LONGEST_SECONDS
from tests.support.files import write

BUDGET = 16
WIDTH = 4
ROOT = Path(__file__).parents[2]
TASK = {
    "task.toml": """\
goal = "Lower the cost."
direction = "minimize"
editable = ["cost"]
confirm_seconds = 0.001
[build]
command = ["sh", "-c", "cat cost > $HARNESS_OUT/cost"]
[score]
command = ["bash", "score.sh"]
""",
    "cost": "100\n",
    # It crashes on one seed in 25, every time, and on one run in 30 for no reason.
    "score.sh": """\
(( HARNESS_SEED % 25 && SRANDOM % 30 )) || exit 1
echo "{\\"valid\\": true, \\"score\\": $(< "$HARNESS_OUT/cost")}"
""",
}
# A gain may lose to a later one, or to a scripted refusal or crash. Any other end would be an outage's doing.
OVERTAKEN = ("superseded", "not_better")
SCRIPTED_LOSSES = ("refused", "scorer_error")


def play_night(terminal, seed):
    """Return the command's result, and what the server saw."""
    task = terminal.home / "task"
    write(task, TASK)
    file = terminal.home / "seen.json"
    command = [sys.executable, "-m", "tests.soak.night", str(seed), task, str(BUDGET), file]
    process = subprocess.Popen(
        command,
        env=terminal.environment | {"PYTHONPATH": str(ROOT)},
        cwd=terminal.home,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    terminal.patience = 900
    return terminal.finish(process), json.loads(file.read_text())


def dollars(terminal, sql):
    return Decimal(terminal.query(sql)[0][0] or 0) / 10**9


@pytest.mark.parametrize("seed", range(int(os.environ.get("NIGHTS", "20"))))
def test_a_run_lasts_the_night(terminal, seed):
    result, seen = play_night(terminal, seed)
    bill = Decimal(seen["bill"])
    spent = Decimal(result.json["spent_usd"])
    never_had_an_id = dollars(
        terminal, "SELECT sum(cost_nanos) FROM settlements WHERE basis = 'assumed' AND generation_id IS NULL"
    )
    canaries = dollars(
        terminal,
        """SELECT sum(cost_nanos) FROM settlements JOIN reservations ON id = reservation_id
           WHERE role = 'canary'""",
    )
    fates = dict(terminal.query("SELECT idea, status FROM candidates WHERE idea LIKE 'gain %'"))
    fate_by_score = {score: fates.get(f"gain {score}", "never recorded") for score in seen["gains"]}
    print(
        f"seed {seed}: {seen['hours']:.1f} h, {result.json['status']}, bill {bill:.2f}, ledger {spent:.2f} "
        f"({never_had_an_id:.2f} with no id), canaries {canaries:.3f}, {len(fate_by_score)} gains, "
        f"{sum(fate in SCRIPTED_LOSSES for fate in fate_by_score.values())} lost to a refusal or a crash"
    )

    assert result.json["status"] in ("budget_exhausted", "completed"), result.json["error"]
    assert sorted(seen["episodes"]) == sorted(LONGEST_SECONDS)

    # The budget may end between a gain and its judges, which leaves it for a resume. No wait may.
    assert set(fate_by_score.values()) <= {"promoted", "unfinished", *OVERTAKEN, *SCRIPTED_LOSSES}
    # The wait for one engineer stops when the other is back.
    waits = "SELECT outcome FROM waits WHERE NOT (role LIKE '%engineer' AND outcome = 'stopped')"
    assert {outcome for (outcome,) in terminal.query(waits)} == {"recovered"}
    judged = [score for score, fate in fate_by_score.items() if fate in ("promoted", *OVERTAKEN)]
    assert result.json["best_score"] == min(judged)
    refused = terminal.query("SELECT detail FROM candidates WHERE status = 'refused'")
    assert all("content_filter" in detail for (detail,) in refused)
    assert "dropped" not in terminal.fates
    scored = terminal.query("SELECT DISTINCT role FROM candidates WHERE score IS NOT NULL")
    assert {("engineer",), ("cheap-engineer",)} <= set(scored)

    assert Decimal(seen["worst_shortfall"]) == 0
    assert bill <= spent <= BUDGET
    assert spent - never_had_an_id <= bill * Decimal("1.02")

    assert seen["requests_into_silence"] <= WIDTH
    assert canaries < Decimal("0.5")

    judges = terminal.query(
        "SELECT DISTINCT role, model FROM reservations WHERE role IN ('falsifier', 'reviewer')"
    )
    assert not [model for role, model in judges if role == "falsifier" and model.startswith("anthropic/")]
    assert len([model for role, model in judges if role == "reviewer"]) == 1
