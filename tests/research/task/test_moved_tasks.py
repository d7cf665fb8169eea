"""A task that is renamed or moved keeps its history, and a different task does not inherit it."""

import shutil

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER
from tests.support.terminal import TASK, costing, write_task

pytestmark = pytest.mark.slow


def use_up_task_cap(terminal, provider):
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
    use_up_task_cap(terminal, provider)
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
    use_up_task_cap(terminal, provider)
    original = terminal.task
    terminal.task = shutil.copytree(terminal.task, terminal.home / "copy")
    result = terminal.run()
    assert result.code == 0
    assert result.json["baseline_score"] == 100
    terminal.task = original
    assert terminal.run().code == 3


def test_another_task_does_not_inherit_from_one_that_was_deleted(terminal, provider):
    use_up_task_cap(terminal, provider)
    shutil.rmtree(terminal.task)
    terminal.task = write_task(
        terminal.home / "other", **{"task.toml": TASK.replace("Lower the", "Cut another")}
    )
    assert terminal.run().code == 0


def test_a_sibling_that_differs_only_in_its_data_does_not_inherit_from_a_deleted_task(terminal, provider):
    sibling = write_task(terminal.home / "sibling", **{"holdout/answer": "another"})
    use_up_task_cap(terminal, provider)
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
    status = terminal.harness("schedule", "status", terminal.task, "--json").json
    assert status["schedules"][0]["ticks"] == 1
    assert terminal.harness("schedule", "tick", old).code == 0
