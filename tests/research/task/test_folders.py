"""Ordinary task folders: installed, moved, nested in a project, or run from elsewhere."""

import shutil
import venv

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, envelope
from tests.support.terminal import TASK, costing, proposes, write_task
from tests.workspace.test_private_files import write

pytestmark = pytest.mark.slow


def as_package(terminal, layout, install):
    """The cost comes from a package of the task's, which is installed as pip would leave it."""
    write(terminal.task, {f"{layout}/costs/__init__.py": "COST = 100\n", "pyproject.toml": ""})
    terminal.change("program.py", "COST = 100", "from costs import COST")
    terminal.change("task.toml", '"-S", "program.py"', '"program.py"')
    terminal.change(
        "task.toml", '["program.py"]\nhidden', f'["{layout}"]\npython = ".venv/bin/python"\nhidden'
    )
    venv.create(terminal.task / ".venv", symlinks=True)
    files = {
        "a path": {"__editable__.costs-1.pth": f"{terminal.task / layout}\n"},
        "a finder": {
            "__editable___costs_1_finder.py": f"MAPPING = {{'costs': '{terminal.task / layout}/costs'}}"
        },
        "a copy": {"costs/__init__.py": "COST = 100\n"},
    }
    write(next(terminal.task.glob(".venv/lib/*/site-packages")), files[install])


@pytest.mark.parametrize("layout", ["src", "lib"])
@pytest.mark.parametrize("install", ["a path", "a finder", "a copy"])
def test_the_candidates_code_runs_and_not_the_installed_package(terminal, provider, layout, install):
    as_package(terminal, layout, install)
    provider.script(ENGINEER, proposes("COST = 90\n", f"{layout}/costs/__init__.py"))
    assert terminal.run().json["best_score"] == 90


def test_a_score_that_no_edit_can_reach_is_refused_before_anything_is_spent(terminal, provider):
    as_package(terminal, "src", "a copy")
    terminal.change("task.toml", '["python", "program.py"]', '["python", "-I", "program.py"]')
    result = terminal.run()
    assert result.code == 2
    assert "no edit can reach the score" in result.err
    assert provider.requests == []
    [check] = [
        c
        for c in terminal.harness("doctor", terminal.task, "--json").json["checks"]
        if c["name"] == "baseline"
    ]
    assert check["status"] == "problem"


def test_a_program_that_is_read_to_no_effect_is_warned_of(terminal, provider):
    write(terminal.task, {"extra.py": ""})
    terminal.change("task.toml", '["program.py"]\nhidden', '["extra.py"]\nhidden')
    terminal.change("program.py", "COST = 100", "COST = 100; open('extra.py').read()")
    provider.script(ENGINEER, ABSTAIN)
    assert "it may be that no edit can reach it" in terminal.run().err


def test_an_old_build_product_is_not_taken_to_be_up_to_date(terminal, provider):
    write(terminal.task, {"Makefile": "zbuilt.py: program.py\n\tcp program.py zbuilt.py\n"})
    shutil.copy(terminal.task / "program.py", terminal.task / "zbuilt.py")
    terminal.change(
        "task.toml", '["python", "-S", "program.py"]', '["sh", "-c", "make && python -S zbuilt.py"]'
    )
    provider.script(ENGINEER, costing(90))
    assert terminal.run().json["best_score"] == 90


EVALUATOR = """\
import os, runpy, sys
{}
import common
def evaluate(path):
    assert not os.path.exists(os.path.dirname(common.__file__) + "/.env")
    return {{"combined_score": common.SCALE * runpy.run_path(path)["value"]}}
"""


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("finds_it", ["", "sys.path.append(os.path.dirname(os.path.dirname(__file__)))"])
def test_an_import_from_above_the_task_names_the_flag_that_makes_it_run(
    terminal, provider, finds_it, sandbox
):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    terminal.task = terminal.project / "evolve"
    write(terminal.project, {"common.py": "SCALE = 7", ".env": "A=1"})
    write(terminal.task, {"evaluator.py": EVALUATOR.format(finds_it), "initial_program.py": "value = 1"})
    provider.script(ENGINEER, ABSTAIN)
    refused = terminal.run()
    assert f"in the {sandbox} sandbox" in refused.err
    assert f"--read {terminal.project / 'common.py'}" in refused.err
    assert "Install it" not in refused.err
    assert terminal.run("--read", terminal.project / "common.py").json["baseline_score"] == 7
    assert terminal.run("--read", "project").json["baseline_score"] == 7


def test_a_refusal_for_size_names_the_largest_folders(terminal):
    write(terminal.task, {f"old/{number}": "" for number in range(10_100)})
    assert "The largest parts are old/ (10,100 files)" in terminal.run().json["error"]


def spend_the_tasks_cap(terminal, provider):
    provider.script(ENGINEER, costing(90), ABSTAIN)
    terminal.harness("steer", "Try shifts.", "--task", terminal.task)
    terminal.run()
    terminal.harness("budget", "set", terminal.spent, "--task", terminal.task)


def rename(terminal):
    terminal.task = terminal.task.rename(terminal.home / "renamed")


def rename_and_edit(terminal):
    rename(terminal)
    terminal.change("task.toml", "Lower the cost.", "Cut the cost.")


def move_to_another_disk(terminal):
    old = terminal.task
    terminal.task = shutil.copytree(terminal.task, terminal.home / "far/away", copy_function=shutil.copy)
    shutil.rmtree(old)


def rename_and_leave_another(terminal):
    old = terminal.task
    rename(terminal)
    write_task(old)


@pytest.mark.parametrize("move", [rename, rename_and_edit, move_to_another_disk, rename_and_leave_another])
def test_a_moved_task_keeps_its_cap_its_best_and_its_notes(terminal, provider, move):
    spend_the_tasks_cap(terminal, provider)
    move(terminal)
    result = terminal.run()
    assert result.code == 3
    assert result.json["baseline_score"] == 90
    assert terminal.harness("budget", "remove", "--task", terminal.task).code == 0
    terminal.run()
    assert "Try shifts." in prompt_of(provider.requests[-1])


def test_a_cap_follows_a_task_that_has_never_run(terminal):
    terminal.harness("budget", "set", 0, "--task", terminal.task)
    rename(terminal)
    assert terminal.run().code == 3


def test_a_copy_whose_original_is_still_there_is_a_new_task(terminal, provider):
    spend_the_tasks_cap(terminal, provider)
    original = terminal.task
    terminal.task = shutil.copytree(terminal.task, terminal.home / "copy")
    result = terminal.run()
    assert result.code == 0
    assert result.json["baseline_score"] == 100
    terminal.task = original
    assert terminal.run().code == 3


def test_another_task_does_not_inherit_from_one_that_was_deleted(terminal, provider):
    spend_the_tasks_cap(terminal, provider)
    shutil.rmtree(terminal.task)
    terminal.task = write_task(
        terminal.home / "other", **{"task.toml": TASK.replace("Lower the", "Cut another")}
    )
    assert terminal.run().code == 0


def test_nor_does_a_sibling_that_differs_only_in_its_data(terminal, provider):
    sibling = write_task(terminal.home / "sibling", **{"holdout/answer": "another"})
    spend_the_tasks_cap(terminal, provider)
    shutil.rmtree(terminal.task)
    terminal.task = sibling
    assert terminal.run().code == 0


def test_a_moved_tasks_schedule_keeps_its_total_and_its_timer_still_fires(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    terminal.write_keys()
    old = terminal.task
    terminal.harness(*terminal.schedule("install", "--print"))
    terminal.harness("schedule", "tick", old)
    rename(terminal)
    assert terminal.harness("schedule", "status", terminal.task, "--json").json["schedules"][0]["ticks"] == 1
    assert terminal.harness("schedule", "tick", old).code == 0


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
    for result in (terminal.delegate("cheap", "Hi."), terminal.harness("meter", "--budget", 5, "--", "true")):
        assert (
            f"folder={terminal.ledger} caps=the run's cap, $5.00; the standing cap"
            in result.err.splitlines()[0]
        )
