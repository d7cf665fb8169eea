"""Which ledger and caps apply to a task, and how commands announce them."""

import shutil

import pytest

from tests.support.provider import ENGINEER, envelope
from tests.support.terminal import costing, write_task

pytestmark = pytest.mark.slow


def test_a_workspaces_task_has_its_ledger_and_routes_from_the_folder_above(terminal, provider):
    del terminal.environment["HARNESS_LEDGER"]
    terminal.harness("init", "space")
    shutil.copy(terminal.routes, terminal.home / "space/routes/default.toml")
    write_task(terminal.home / "space/mine")
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    limits = ("--budget", 5, "--generations", 1, "--width", 1)
    terminal.harness("run", "mine", *limits, cwd=terminal.home / "space")
    terminal.harness("budget", "set", 3, "--task", "mine", cwd=terminal.home / "space")
    result = terminal.harness("run", "space/mine", *limits)
    first_line = result.err.splitlines()[0]
    assert str(terminal.home / "space/ledger") in first_line
    assert "the task's standing cap, $3.00 with $2.99" in first_line
    assert "90, no gain" in result.out
    assert f"--ledger{terminal.home / 'space/ledger'}" in "".join(result.out.split())


def test_every_command_that_spends_starts_by_naming_its_ledger_and_caps(terminal, provider):
    terminal.routes.write_text('[routes.cheap]\nchain = ["openrouter:acme/cheap"]')
    provider.script("acme/cheap", "Fine.")
    terminal.harness("budget", "set", 40, "--per", "day")
    delegated = terminal.delegate("cheap", "Hi.")
    metered = terminal.harness("meter", "--budget", 5, "--", "true")
    expected = f"folder={terminal.ledger} caps=the run's cap, $5.00; the standing cap"
    assert expected in delegated.err.splitlines()[0]
    assert expected in metered.err.splitlines()[0]


def test_a_workspaces_task_does_not_escape_a_standing_cap_that_was_set_from_outside(terminal, provider):
    del terminal.environment["HARNESS_LEDGER"]
    terminal.harness("init", "space")
    terminal.task = write_task(terminal.home / "space/mine")
    terminal.harness("budget", "set", 0.01, "--per", "day")
    own_ledger = terminal.home / ".local/share/falsify-harness/ledger"
    refusals = [
        terminal.run(),
        terminal.harness(*terminal.schedule("run", "--ticks", 1)),
        terminal.harness("doctor", terminal.task, "--live", "--routes", terminal.routes),
    ]
    for refusal in refusals:
        assert refusal.code == 2
        assert f"To keep the cap, pass --ledger {own_ledger}" in refusal.err
    assert terminal.run("--ledger", own_ledger).json["status"] == "budget_exhausted"
    assert provider.bill == 0
    assert f"Nothing is running in {own_ledger}" in terminal.harness("stop").out

    provider.script(ENGINEER, costing(90))
    assert terminal.run("--ledger", "space/ledger").json["best_score"] == 90
