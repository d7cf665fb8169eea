"""Installing from a wheel and from a git URL, with dependencies as pip resolves them."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.terminal import Result

ROOT = Path(__file__).parents[2]
FOR_PIP = dict(os.environ)
"""Taken before the tests clear it. Only the installer gets it."""


def call(*command, **options):
    return subprocess.run(
        [*map(str, command)], capture_output=True, text=True, check=True, env=FOR_PIP, **options
    ).stdout


@pytest.fixture
def clone(tmp_path):
    """The working tree, as a repository of its own, with the litter that use leaves."""
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    clone = tmp_path / "clone"
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=A", "-c", "user.email=a@example.test", "commit", "-mAll"],
    ):
        call("git", *words, cwd=clone)
    for litter in ("examples/circles/__pycache__/a.pyc", "examples/circles/.env", "routes/.env"):
        (clone / litter).parent.mkdir(exist_ok=True)
        (clone / litter).touch()
    return clone


def wheel_of(clone):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=clone)
    return next((clone / "dist").glob("*.whl"))


def test_the_wheel_has_the_tracked_files_under_one_import_name(clone):
    tracked = call("git", "ls-files", "harness", "agents", "routes", "examples", cwd=clone).splitlines()
    expected = {name if name.startswith("harness/") else f"harness/_defaults/{name}" for name in tracked}
    with zipfile.ZipFile(wheel_of(clone)) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_with_the_checkout_gone(clone, tmp_path, source):
    call(sys.executable, "-m", "venv", venv := tmp_path / "my énv")
    call(
        venv / "bin/python",
        "-m",
        "pip",
        "install",
        wheel_of(clone) if source == "wheel" else f"git+{clone.as_uri()}",
    )
    shutil.rmtree(clone)
    (home := tmp_path / "home").mkdir()

    def run(*arguments, program="harness", cwd=home, path=os.defpath):
        environment = {"PATH": path, "HOME": str(home)}
        done = subprocess.run(
            [venv / "bin" / program, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    first = run("run", "--budget", "200", "--generations", "3")
    assert first.code == 0
    assert "REHEARSAL" in first.err
    report = run("report", "--json").json
    assert report["baseline_score"] == 65780
    assert "is a part of harness" in run("apply", report["run_id"]).err
    assert (
        run("-c", "import harness; print(harness.read_runs()[0].status)", program="python").out
        == "completed\n"
    )
    assert run("init", "mine").code == 0
    rehearsal = ("run", "task", "--budget", "5", "--rehearse", "--generations", "1", "--json")
    assert run(*rehearsal, cwd=home / "mine").json["status"] == "completed"
    assert (home / "mine/ledger/ledger.db").exists()

    assert (
        "dask[distributed]"
        in run(*rehearsal, "--cluster", "tcp://127.0.0.1:1", cwd=home / "mine").json["error"]
    )
    assert (
        "install git" in run("run", "--budget", "1", "--ledger", "other", "--no-sandbox", path=str(home)).err
    )
