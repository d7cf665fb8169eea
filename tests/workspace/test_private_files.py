"""Secret, ignored and hidden files of a task: who gets them, and who does not."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.files import PRIVATE_KEY, SECRETS, write
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, Raw, envelope
from tests.support.terminal import PROGRAM, SECRET, costing, proposes

pytestmark = pytest.mark.slow

# Code that fails a step if the step can see a secret, or lacks the ignored file.
CHECK_VISIBLE_FILES = f"""import os
assert not [name for name in {[*SECRETS, "alias"]} if os.path.exists(name)]
assert open("data/table.txt").read()
"""


def everything_under(folder):
    """The contents of all the files under a folder, joined."""
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def git_init(terminal, folder):
    subprocess.run(["git", "init", "-q", folder], env=terminal.environment, check=True)


@pytest.mark.parametrize("rules", ["its own, with no repository", "its own", "those of a repository above"])
def test_secrets_reach_nobody_and_ignored_files_reach_only_the_steps(terminal, provider, rules):
    write(terminal.task, SECRETS | {"data/table.txt": "MARK-ignored"})
    (terminal.task / "alias").symlink_to("id_rsa")
    top = terminal.home if "above" in rules else terminal.task
    (top / ".gitignore").write_text("data/\n")
    if "no repository" not in rules:
        git_init(terminal, top)
    for script in ("program.py", "score.py"):
        terminal.change(script, "import json", f"{CHECK_VISIBLE_FILES}import json")
    provider.script(ENGINEER, proposes(CHECK_VISIBLE_FILES + PROGRAM.replace("100", "90")))
    result = terminal.run()
    assert result.json["best_score"] == 90
    assert "MARK" not in json.dumps(provider.requests)
    assert b"MARK-secret" not in everything_under(terminal.ledger)
    for name in SECRETS:
        assert name in result.err
    terminal.harness("export", "--to", "best")
    assert b"COST = 90" in everything_under(terminal.home / "best")
    assert b"MARK" not in everything_under(terminal.home / "best")


def test_export_leaves_out_what_a_ledger_of_format_1_stored(terminal, provider):
    write(terminal.task, {".netrc": "MARK-secret", "run.log": "MARK-ignored"})
    provider.script(ENGINEER, costing(90))
    terminal.run("--include", ".netrc")
    (terminal.task / ".gitignore").write_text("*.log")
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db, db:
        db.execute("UPDATE runs SET settings = json_remove(settings, '$.secrets_left_out', '$.options')")
    assert ".netrc is named like a secret" in terminal.harness("export", "--to", "best").err
    assert b"COST = 90" in everything_under(terminal.home / "best")
    assert b"MARK" not in everything_under(terminal.home / "best")


def test_a_task_that_its_repository_ignores_whole_is_read_as_usual(terminal, provider):
    git_init(terminal, terminal.home)
    (terminal.home / ".gitignore").write_text("*\n")
    provider.script(ENGINEER, ABSTAIN)
    terminal.run()
    assert "result[" in prompt_of(provider.requests[0])


def test_a_file_stays_ignored_when_the_run_goes_on_from_its_own_copy(terminal, provider):
    git_init(terminal, terminal.home)
    write(terminal.home, {".gitignore": "*.csv\nledger/\n"})
    write(terminal.task, {"customers.csv": "MARK-ignored"})
    provider.script(ENGINEER, Raw(404), costing(90))
    terminal.run()
    shutil.rmtree(terminal.task)
    assert terminal.resume().json["best_score"] == 90
    assert "MARK" not in json.dumps(provider.requests)


@pytest.mark.parametrize("how", ["flag", "task.toml", "hidden"])
def test_a_key_that_the_task_needs_can_be_named(terminal, provider, how):
    write(terminal.task, {"test.key": "42"})
    terminal.change("score.py", "valid =", 'open("test.key")\nvalid =')
    provider.script(ENGINEER, ABSTAIN)
    assert "If that is no secret, name it with --include" in terminal.run().err
    if how == "task.toml":
        terminal.change("task.toml", "goal", 'include = ["*.key"]\ngoal')
    if how == "hidden":
        terminal.change("task.toml", '"holdout/"', '"holdout/", "*.key"')
    flags = ["--include", "test.key"] if how == "flag" else []
    assert terminal.run(*flags).code == 0


def test_an_engineer_cannot_write_over_a_secret_or_ignored_file(terminal, provider):
    write(terminal.task, {"id_rsa": "a", "run.log": "b", ".gitignore": "*.log"})
    terminal.change("task.toml", '["program.py"]', '["*"]')
    provider.script(ENGINEER, proposes("x", "id_rsa"), ABSTAIN, proposes("x", "run.log"), ABSTAIN)
    terminal.run(generations=2)
    assert terminal.fates == ["bad_edit", "bad_edit"]


@pytest.mark.parametrize(
    ("name", "text"), [("prod.env", "A=1"), ("notes.md", PRIVATE_KEY.format(""))], ids=["name", "content"]
)
def test_delegate_sends_no_secret_file_unless_it_is_included(terminal, provider, name, text):
    write(terminal.home, {name: text, "routes.toml": '[routes.cheap]\nchain = ["openrouter:acme/cheap"]'})
    provider.script("acme/cheap", "Fine.")
    assert terminal.delegate("cheap", "Well?", "--file", name).code == 2
    assert provider.requests == []
    assert terminal.delegate("cheap", "Well?", "--file", name, "--include", name).code == 0


def test_a_ledger_in_a_folder_that_anyone_can_open_is_closed_to_them(terminal, provider):
    terminal.ledger.mkdir()
    terminal.ledger.chmod(0o755)
    provider.script(ENGINEER, ABSTAIN)
    terminal.run()
    for name in ("ledger.db", "candidates.git", "runs"):
        assert (terminal.ledger / name).stat().st_mode & 0o007 == 0


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("int(secret)", "exited with code 1 with ValueError at program.py, line 3."),
        (
            "print(secret, file=sys.stderr); json.loads(secret)",
            "with json.decoder.JSONDecodeError at program.py, line 3.",
        ),
        ("print(secret); sys.exit(3)", "exited with code 3."),
        ("raise type(secret.replace('-', '_') + 'Error', (Exception,), {})", "code 1 at program.py, line 3."),
    ],
)
@pytest.mark.parametrize("protection", ["hidden", "ignored"])
def test_roles_learn_how_a_build_failed_and_nothing_that_it_printed_of_hidden_inputs(
    terminal, provider, fault, expected, protection
):
    if protection == "ignored":
        terminal.change("task.toml", 'hidden = ["holdout/"]', "")
        write(terminal.task, {".gitignore": "holdout/"})
    terminal.change("inputs.py", "cases =", "os.system('cp holdout/answer $HARNESS_IN')\ncases =")
    reads = "import json, os, sys\nsecret = open(os.environ['HARNESS_IN'] + '/answer').read()\n"
    provider.script(ENGINEER, proposes(reads + fault), envelope("abstain"))
    terminal.run(generations=2)
    _, repair, next_brief = map(prompt_of, provider.requests)
    for brief in (repair, next_brief):
        assert expected in brief
        assert SECRET not in brief.replace("_", "-")
    [(detail_for_user,)] = terminal.query("SELECT detail FROM candidates WHERE status = 'invalid'")
    assert re.search(f"{SECRET}|a line of an ignored file", detail_for_user.replace("_", "-"))
