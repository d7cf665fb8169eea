"""Ordinary task folders: installed, moved, nested in a project, or run from elsewhere."""

import shutil
import venv

import pytest

from tests.provider import ABSTAIN, ENGINEER, envelope
from tests.user import TASK, costing, proposes, write_task
from tests.wires import prompt_of
from tests.workflows.test_private_files import write


def as_package(user, layout, install):
    """The cost comes from a package of the task's, which is installed as pip would leave it."""
    write(user.task, {f"{layout}/costs/__init__.py": "COST = 100\n", "pyproject.toml": ""})
    user.change("program.py", "COST = 100", "from costs import COST")
    user.change("task.toml", '"-S", "program.py"', '"program.py"')
    user.change("task.toml", '["program.py"]\nhidden', f'["{layout}"]\npython = ".venv/bin/python"\nhidden')
    venv.create(user.task / ".venv", symlinks=True)
    files = {
        "a path": {"__editable__.costs-1.pth": f"{user.task / layout}\n"},
        "a finder": {
            "__editable___costs_1_finder.py": f"MAPPING = {{'costs': '{user.task / layout}/costs'}}"
        },
        "a copy": {"costs/__init__.py": "COST = 100\n"},
    }
    write(next(user.task.glob(".venv/lib/*/site-packages")), files[install])


@pytest.mark.parametrize("layout", ["src", "lib"])
@pytest.mark.parametrize("install", ["a path", "a finder", "a copy"])
def test_the_candidates_code_runs_and_not_the_installed_package(user, provider, layout, install):
    as_package(user, layout, install)
    provider.script(ENGINEER, proposes("COST = 90\n", f"{layout}/costs/__init__.py"))
    assert user.run().json["best_score"] == 90


def test_a_score_that_no_edit_can_reach_is_refused_before_anything_is_spent(user, provider):
    as_package(user, "src", "a copy")
    user.change("task.toml", '["python", "program.py"]', '["python", "-I", "program.py"]')
    result = user.run()
    assert result.code == 2
    assert "no edit can reach the score" in result.err
    assert provider.requests == []
    [check] = [
        c for c in user.harness("doctor", user.task, "--json").json["checks"] if c["name"] == "baseline"
    ]
    assert check["status"] == "problem"


def test_a_program_that_is_read_to_no_effect_is_warned_of(user, provider):
    write(user.task, {"extra.py": ""})
    user.change("task.toml", '["program.py"]\nhidden', '["extra.py"]\nhidden')
    user.change("program.py", "COST = 100", "COST = 100; open('extra.py').read()")
    provider.script(ENGINEER, ABSTAIN)
    assert "it may be that no edit can reach it" in user.run().err


def test_an_old_build_product_is_not_taken_to_be_up_to_date(user, provider):
    write(user.task, {"Makefile": "zbuilt.py: program.py\n\tcp program.py zbuilt.py\n"})
    shutil.copy(user.task / "program.py", user.task / "zbuilt.py")
    user.change("task.toml", '["python", "-S", "program.py"]', '["sh", "-c", "make && python -S zbuilt.py"]')
    provider.script(ENGINEER, costing(90))
    assert user.run().json["best_score"] == 90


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
def test_an_import_from_above_the_task_names_the_flag_that_makes_it_run(user, provider, finds_it, sandbox):
    user.environment["HARNESS_SANDBOX"] = sandbox
    user.task = user.project / "evolve"
    write(user.project, {"common.py": "SCALE = 7", ".env": "A=1"})
    write(user.task, {"evaluator.py": EVALUATOR.format(finds_it), "initial_program.py": "value = 1"})
    provider.script(ENGINEER, ABSTAIN)
    refused = user.run()
    assert f"in the {sandbox} sandbox" in refused.err
    assert f"--read {user.project / 'common.py'}" in refused.err
    assert "Install it" not in refused.err
    assert user.run("--read", user.project / "common.py").json["baseline_score"] == 7
    assert user.run("--read", "project").json["baseline_score"] == 7


def test_a_refusal_for_size_names_the_largest_folders(user):
    write(user.task, {f"old/{number}": "" for number in range(10_100)})
    assert "The largest parts are old/ (10,100 files)" in user.run().json["error"]


def spend_the_tasks_cap(user, provider):
    provider.script(ENGINEER, costing(90), ABSTAIN)
    user.harness("steer", "Try shifts.", "--task", user.task)
    user.run()
    user.harness("budget", "set", user.spent, "--task", user.task)


def rename(user):
    user.task = user.task.rename(user.home / "renamed")


def rename_and_edit(user):
    rename(user)
    user.change("task.toml", "Lower the cost.", "Cut the cost.")


def move_to_another_disk(user):
    old, user.task = user.task, shutil.copytree(user.task, user.home / "far/away", copy_function=shutil.copy)
    shutil.rmtree(old)


def rename_and_leave_another(user):
    old = user.task
    rename(user)
    write_task(old)


@pytest.mark.parametrize("move", [rename, rename_and_edit, move_to_another_disk, rename_and_leave_another])
def test_a_moved_task_keeps_its_cap_its_best_and_its_notes(user, provider, move):
    spend_the_tasks_cap(user, provider)
    move(user)
    result = user.run()
    assert result.code == 3
    assert result.json["baseline_score"] == 90
    assert user.harness("budget", "remove", "--task", user.task).code == 0
    user.run()
    assert "Try shifts." in prompt_of(provider.requests[-1])


def test_a_cap_follows_a_task_that_has_never_run(user):
    user.harness("budget", "set", 0, "--task", user.task)
    rename(user)
    assert user.run().code == 3


def test_a_copy_whose_original_is_still_there_is_a_new_task(user, provider):
    spend_the_tasks_cap(user, provider)
    original, user.task = user.task, shutil.copytree(user.task, user.home / "copy")
    result = user.run()
    assert result.code == 0
    assert result.json["baseline_score"] == 100
    user.task = original
    assert user.run().code == 3


def test_another_task_does_not_inherit_from_one_that_was_deleted(user, provider):
    spend_the_tasks_cap(user, provider)
    shutil.rmtree(user.task)
    user.task = write_task(user.home / "other", **{"task.toml": TASK.replace("Lower the", "Cut another")})
    assert user.run().code == 0


def test_nor_does_a_sibling_that_differs_only_in_its_data(user, provider):
    sibling = write_task(user.home / "sibling", **{"holdout/answer": "another"})
    spend_the_tasks_cap(user, provider)
    shutil.rmtree(user.task)
    user.task = sibling
    assert user.run().code == 0


def test_a_moved_tasks_schedule_keeps_its_total_and_its_timer_still_fires(user, provider):
    provider.script(ENGINEER, ABSTAIN)
    user.write_keys()
    old = user.task
    user.harness(*user.schedule("install", "--print"))
    user.harness("schedule", "tick", old)
    rename(user)
    assert user.harness("schedule", "status", user.task, "--json").json["schedules"][0]["ticks"] == 1
    assert user.harness("schedule", "tick", old).code == 0


def test_a_workspaces_task_has_its_ledger_and_routes_from_the_folder_above(user, provider):
    del user.environment["HARNESS_LEDGER"]
    user.harness("init", "space")
    shutil.copy(user.routes, user.home / "space/routes/default.toml")
    write_task(user.home / "space/mine")
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    limits = ("--budget", 5, "--generations", 1, "--width", 1)
    user.harness("run", "mine", *limits, cwd=user.home / "space")
    user.harness("budget", "set", 3, "--task", "mine", cwd=user.home / "space")
    result = user.harness("run", "space/mine", *limits)
    first_line = result.err.splitlines()[0]
    assert str(user.home / "space/ledger") in first_line
    assert "the task's standing cap, $3.00 with $2.99" in first_line
    assert "90, no gain" in result.out
    assert f"--ledger{user.home / 'space/ledger'}" in "".join(result.out.split())


def test_every_command_that_spends_starts_by_naming_its_ledger_and_caps(user, provider):
    user.routes.write_text('[routes.cheap]\nchain = ["openrouter:acme/cheap"]')
    provider.script("acme/cheap", "Fine.")
    user.harness("budget", "set", 40, "--per", "day")
    for result in (user.delegate("cheap", "Hi."), user.harness("meter", "--budget", 5, "--", "true")):
        assert (
            f"folder={user.ledger} caps=the run's cap, $5.00; the standing cap" in result.err.splitlines()[0]
        )
