"""Ordinary task folders: installed as a package, holding old builds, or nested in a project."""

import shutil
import venv

import pytest

from tests.support.files import write
from tests.support.provider import ABSTAIN, ENGINEER
from tests.support.terminal import costing, proposes

pytestmark = pytest.mark.slow


def install_task_as_package(terminal, layout, install):
    """Move the cost into a package of the task's, and install that package as pip would."""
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
    install_task_as_package(terminal, layout, install)
    provider.script(ENGINEER, proposes("COST = 90\n", f"{layout}/costs/__init__.py"))
    assert terminal.run().json["best_score"] == 90


def test_a_score_that_no_edit_can_reach_is_refused_before_anything_is_spent(terminal, provider):
    install_task_as_package(terminal, "src", "a copy")
    terminal.change("task.toml", '["python", "program.py"]', '["python", "-I", "program.py"]')
    result = terminal.run()
    assert result.code == 2
    assert "no edit can reach the score" in result.err
    assert provider.requests == []
    checks = terminal.harness("doctor", terminal.task, "--json").json["checks"]
    [check] = [check for check in checks if check["name"] == "baseline"]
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
@pytest.mark.parametrize("path_setup", ["", "sys.path.append(os.path.dirname(os.path.dirname(__file__)))"])
def test_an_import_from_above_the_task_names_the_flag_that_makes_it_run(
    terminal, provider, path_setup, sandbox
):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    terminal.task = terminal.project / "evolve"
    write(terminal.project, {"common.py": "SCALE = 7", ".env": "A=1"})
    write(terminal.task, {"evaluator.py": EVALUATOR.format(path_setup), "initial_program.py": "value = 1"})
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
