"""A repository as a task: the flags, what may be edited, and what is read from the user's folder."""

import os
import subprocess
import venv

import pytest

from harness.errors import ConfigError
from harness.paths import ledger_folder
from harness.research.task.flags import as_task_toml, task_options
from harness.research.task.loading import load_task
from harness.research.task.run_copy import first_copy
from harness.research.task.summary import describe_checkout
from harness.research.task.toolchain import find_toolchain
from tests.support.files import write
from tests.support.provider import ENGINEER
from tests.support.terminal import proposes, write_task

FILES = {
    ".gitignore": "data\n.venv\ntarget\n",
    ".github/check.py": "",
    "README.md": "",
    "agents/planner.py": "",
    "agents/reviewer.md": "Not a contract.",
    "conftest.py": "",
    "docs/conf.py": "",
    "helper.py": "",
    "measure.py": "from lib import COST\nprint('cost:', COST)\n",
    "pyproject.toml": "",
    "src/lib/__init__.py": "COST = 100\n",
    "src/lib/core_test.py": "",
    "src/lib/fast.c": "",
    "src/lib/table.json": "",
    "tests/sample/setup.py": "",
    "tests/support.py": "",
}
BENCH = "python measure.py"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=u", "-c", "user.email=u@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")


@pytest.fixture
def repository(tmp_path):
    write(folder := tmp_path / "repo", FILES)
    commit_all(folder)
    return folder


def load(folder, **flags):
    return load_task(folder, folder.parent / "ledger", task_options({"bench": BENCH, **flags}))


def test_by_default_the_tracked_source_is_editable_and_nothing_that_checks_it(repository):
    write(repository, {"src/lib/draft.py": ""})
    (repository / "src/lib/link.py").symlink_to("__init__.py")
    git(repository, "add", "src/lib/link.py")
    task = load(repository)
    assert set(task.program) == {"agents/planner.py", "helper.py", "src/lib/__init__.py", "src/lib/fast.c"}
    assert task.public["src/lib/link.py"].is_link
    assert task.checkout.uncommitted == ["src/lib/draft.py", "src/lib/link.py"]
    assert task.checkout.commit == git(repository, "rev-parse", "HEAD").strip()

    allowed = ["src/lib/new.py", "src/lib/json.py", "src/lib/sub/new.py", "model.py"]
    refused = ["src/lib/conftest.py", "sitecustomize.py", "json.py", "src/other.py", "tests/new.py", "a/b.py"]
    assert list(filter(task.may_edit, [*allowed, *refused])) == allowed


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (["src/"], {"src/lib/__init__.py", "src/lib/fast.c", "src/lib/table.json"}),
        (["*.py"], {"helper.py"}),
        (["measure.py", "pyproject.toml"], {"measure.py", "pyproject.toml"}),
        (["tests"], {"tests/support.py"}),
    ],
)
def test_a_pattern_leaves_out_what_checks_the_code_unless_that_is_named(repository, edit, expected):
    assert set(load(repository, edit=edit).program) == expected


def test_no_new_file_takes_the_place_of_a_module_that_the_commands_import(repository):
    venv.create(repository / ".venv", symlinks=True)
    write(next(repository.glob(".venv/lib/*/site-packages")), {"pluggy/__init__.py": ""})
    task = load(repository, edit=["."])
    paths = ["src/pluggy.py", "src/unittest/__init__.py", "measure/__init__.py", ".venv/a.py", "src/mine.py"]
    assert list(filter(task.may_edit, paths)) == ["src/mine.py"]


def test_a_submodule_is_read_and_not_edited(repository):
    write(repository / "src/dep", {"dep.c": ""})
    commit_all(repository / "src/dep")
    commit_all(repository)
    task = load(repository, edit=["src"])
    assert "src/dep/dep.c" in task.public
    assert not task.may_edit("src/dep/dep.c")
    assert task.checkout.uncommitted == []


def test_large_data_stays_in_place_with_its_secrets_masked(repository, tmp_path):
    write(repository, {"data/raw/.env": "", "data/big": "", "target/id_rsa": "", "src/lib/.npmrc": ""})
    os.truncate(repository / "data/big", 300_000_000)
    write(tmp_path, {"elsewhere/a": ""})
    (repository / "cloned").symlink_to(tmp_path / "elsewhere")
    commit_all(repository)
    (repository / "mine").symlink_to(tmp_path / "elsewhere")
    task = load(repository)
    assert task.in_place == {"data": repository / "data", "mine": tmp_path / "elsewhere"}
    assert task.build_folders == {"target": repository / "target"}
    assert set(task.masked) == {"data/raw/.env", "target/id_rsa"}
    assert "src/lib/.npmrc" not in task.files
    assert list(first_copy(task)) == ["program.zip"]
    os.truncate(repository / "data/big", 300_000_001)
    assert load(repository).scorer != task.scorer


def test_large_objects_of_the_users_own_build_are_left_out(repository):
    write(repository, {".gitignore": "*.o\nobj\n", "main.o": "", "obj/part.o": "", "obj/part.d": ""})
    for name in ("main.o", "obj/part.o"):
        os.truncate(repository / name, 30_000_000)
    task = load(repository)
    assert (list(task.ignored), task.in_place) == (["obj/part.d"], {})


def test_a_repository_that_git_will_not_read_is_reported_with_the_reason(repository):
    (repository / ".git/config").write_text("[broken")
    assert "config" in describe_checkout(load(repository))


def test_the_scorer_changes_with_the_commands_and_not_with_the_program_or_goal(repository):
    scorer = load(repository).scorer
    for flags in ({"bench": f"{BENCH} 2"}, {"metric": "cost"}, {"test": "true"}):
        assert load(repository, **flags).scorer != scorer
    write(repository, {"helper.py": "changed", "other/new.py": ""})
    commit_all(repository)
    assert load(repository, goal="Another.").scorer == scorer


def test_the_repositorys_own_environment_imports_from_the_copy(repository):
    venv.create(repository / ".venv", symlinks=True)
    finder = (
        f"MAPPING = {{'lib': '{repository}/src/lib'}}\nNAMESPACES = {{'lib.a': ['{repository}/src/lib/a']}}"
    )
    write(next(repository.glob(".venv/lib/*/site-packages")), {"__editable___lib_finder.py": finder})
    toolchain = find_toolchain(load(repository), repository.parent / "ledger")
    assert toolchain.python == str(repository / ".venv/bin/python")
    assert toolchain.import_roots == ["src", "."]


def test_flags_go_over_a_task_file_and_init_writes_the_same_task(repository, tmp_path):
    replaced = load(write_task(tmp_path / "old"), metric="cost", maximize=True, hide=["score.py"])
    assert replaced.settings.build is None
    assert replaced.settings.direction == "maximize"
    assert set(replaced.hidden) == {"holdout/answer", "score.py"}

    flags = {"test": ["echo", '"é\\\n\x7f'], "metric": "cost", "edit": ["src"], "gpu": True}
    from_flags = load(repository, **flags)
    (repository / "task.toml").write_text(as_task_toml(from_flags.options))
    from_file = load_task(repository, tmp_path / "ledger")
    assert from_file.settings == from_flags.settings
    assert from_file.scorer == from_flags.scorer


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"bench": " "}, "--bench: is empty"),
        ({"bench": None}, "name its benchmark with --bench"),
        ({"maximize": True}, "the score is seconds"),
        ({"edit": ["../a"]}, "inside the task's folder"),
        ({"edit": ["nothing"]}, "matches no file"),
        ({"hide": ["nothing"]}, "would hide nothing"),
        ({"hide": ["src", "agents", "helper.py"]}, "say so with --edit measure.py"),
        ({"test": "cd {}/tests && true"}, "runs in a copy of that folder: write tests"),
    ],
)
def test_bad_flags_are_refused_with_the_remedy(repository, flags, message):
    if "test" in flags:
        flags = {"test": flags["test"].format(repository)}
    with pytest.raises(ConfigError, match=message):
        load(repository, **flags)


def test_a_repositorys_own_ledger_folder_is_not_taken_for_ours(repository):
    write(repository, {"ledger/accounts.py": "", "routes/api.toml": ""})
    assert not ledger_folder(None, repository).is_relative_to(repository)


@pytest.mark.slow
def test_a_run_keeps_its_flags_and_leaves_the_repository_as_it_was(terminal, provider, repository):
    terminal.task = repository
    index = (repository / ".git/index").read_bytes()
    write(terminal.home, {"disk/rows": "rows\n", "disk/.env": "secret"})
    (repository / "data").symlink_to(terminal.home / "disk")
    flags = ("--bench", f"cat data/rows && ! grep secret data/.env && {BENCH}", "--metric", "cost")
    assert terminal.harness("budget", "set", 0, "--task", repository).code == 0
    assert terminal.run(*flags).json["status"] == "budget_exhausted"

    terminal.task = repository.rename(repository.with_name("moved"))
    assert terminal.harness("budget", "remove", "--task", terminal.task).code == 0
    provider.script(ENGINEER, proposes("COST = 90\n", "src/lib/__init__.py"))
    result = terminal.resume().json
    assert result["best_score"] == 90
    assert result["self_reported"]
    assert (terminal.task / ".git/index").read_bytes() == index
    assert git(terminal.task, "status", "--porcelain", "--ignored") == "!! data\n"


@pytest.mark.slow
def test_a_benchmark_that_finds_no_gpu_gets_the_flag_as_advice(terminal, repository):
    result = terminal.harness("doctor", "--bench", "echo No CUDA GPUs are available; false", cwd=repository)
    assert result.code == 2
    assert "--gpu" in result.out


def test_a_source_file_whose_name_is_not_utf_8_is_kept_but_not_edited(repository):
    name = os.fsdecode(b"caf\xe9.py")
    (repository / name).touch()
    commit_all(repository)
    task = load(repository)
    assert name in task.public
    assert not task.may_edit(name)
    assert list(first_copy(task)) == ["program.zip"]
