"""Secret, ignored and hidden files of a task: who gets them, and who does not."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.desk import table_text
from tests.provider import ABSTAIN, ENGINEER, Raw, envelope
from tests.test_secret_files import PRIVATE_KEY
from tests.user import PROGRAM, SECRET, costing, proposes
from tests.wires import prompt_of

SECRETS = dict.fromkeys([".netrc", ".npmrc", "id_rsa", "credentials.json", "deploy/prod.env"], "MARK-secret")
SECRETS["notes.md"] = PRIVATE_KEY.format("") + "MARK-secret"
# Each step fails if it finds a secret, or lacks the ignored file.
LOOKS = f"""import os
assert not [name for name in {[*SECRETS, "alias"]} if os.path.exists(name)]
assert open("data/table.txt").read()
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def everything_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def git_init(user, folder):
    subprocess.run(["git", "init", "-q", folder], env=user.environment, check=True)


@pytest.mark.parametrize("rules", ["its own, with no repository", "its own", "those of a repository above"])
def test_secrets_reach_nobody_and_ignored_files_reach_the_steps_alone(user, provider, rules):
    write(user.task, SECRETS | {"data/table.txt": "MARK-ignored"})
    (user.task / "alias").symlink_to("id_rsa")
    top = user.home if "above" in rules else user.task
    (top / ".gitignore").write_text("data/\n")
    if "no repository" not in rules:
        git_init(user, top)
    for script in ("program.py", "score.py"):
        user.change(script, "import json", f"{LOOKS}import json")
    provider.script(ENGINEER, proposes(LOOKS + PROGRAM.replace("100", "90")))
    result = user.run()
    assert result.json["best_score"] == 90
    assert "MARK" not in json.dumps(provider.requests)
    assert b"MARK-secret" not in everything_under(user.ledger)
    for name in SECRETS:
        assert name in result.err
    user.harness("export", "--to", "best")
    assert b"COST = 90" in everything_under(user.home / "best")
    assert b"MARK" not in everything_under(user.home / "best")


def test_export_leaves_out_what_a_ledger_of_format_1_stored(user, provider):
    write(user.task, {".netrc": "MARK-secret", "run.log": "MARK-ignored"})
    provider.script(ENGINEER, costing(90))
    user.run("--include", ".netrc")
    (user.task / ".gitignore").write_text("*.log")
    with closing(sqlite3.connect(user.ledger / "ledger.db")) as db, db:
        db.execute("UPDATE runs SET settings = json_remove(settings, '$.secrets_left_out', '$.options')")
    assert ".netrc is named like a secret" in user.harness("export", "--to", "best").err
    assert b"COST = 90" in everything_under(user.home / "best")
    assert b"MARK" not in everything_under(user.home / "best")


def test_a_task_that_its_repository_ignores_whole_is_read_as_usual(user, provider):
    git_init(user, user.home)
    (user.home / ".gitignore").write_text("*\n")
    provider.script(ENGINEER, ABSTAIN)
    user.run()
    assert "result[" in prompt_of(provider.requests[0])


def test_a_file_stays_ignored_when_the_run_goes_on_from_its_own_copy(user, provider):
    git_init(user, user.home)
    write(user.home, {".gitignore": "*.csv\nledger/\n"})
    write(user.task, {"customers.csv": "MARK-ignored"})
    provider.script(ENGINEER, Raw(404), costing(90))
    user.run()
    shutil.rmtree(user.task)
    assert user.resume().json["best_score"] == 90
    assert "MARK" not in json.dumps(provider.requests)


@pytest.mark.parametrize("how", ["flag", "task.toml", "hidden"])
def test_a_key_that_the_task_needs_can_be_named(user, provider, how):
    write(user.task, {"test.key": "42"})
    user.change("score.py", "valid =", 'open("test.key")\nvalid =')
    provider.script(ENGINEER, ABSTAIN)
    assert "If that is no secret, name it with --include" in user.run().err
    if how == "task.toml":
        user.change("task.toml", "goal", 'include = ["*.key"]\ngoal')
    if how == "hidden":
        user.change("task.toml", '"holdout/"', '"holdout/", "*.key"')
    assert user.run(*["--include", "test.key"] * (how == "flag")).code == 0


def test_an_engineer_cannot_write_over_a_secret_or_ignored_file(user, provider):
    write(user.task, {"id_rsa": "a", "run.log": "b", ".gitignore": "*.log"})
    user.change("task.toml", '["program.py"]', '["*"]')
    provider.script(ENGINEER, proposes("x", "id_rsa"), ABSTAIN, proposes("x", "run.log"), ABSTAIN)
    user.run(generations=2)
    assert user.fates == ["bad_edit", "bad_edit"]


@pytest.mark.parametrize(
    ("name", "text"), [("prod.env", "A=1"), ("notes.md", PRIVATE_KEY.format(""))], ids=["name", "content"]
)
def test_delegate_sends_no_secret_file_unless_it_is_named_as_none(user, provider, name, text):
    write(user.home, {name: text, "routes.toml": '[routes.cheap]\nchain = ["openrouter:acme/cheap"]'})
    provider.script("acme/cheap", "Fine.")
    assert user.delegate("cheap", "Well?", "--file", name).code == 2
    assert provider.requests == []
    assert user.delegate("cheap", "Well?", "--file", name, "--include", name).code == 0


def test_a_ledger_in_a_folder_that_anyone_can_open_is_closed_to_them(user, provider):
    user.ledger.mkdir()
    user.ledger.chmod(0o755)
    provider.script(ENGINEER, ABSTAIN)
    user.run()
    for name in ("ledger.db", "candidates.git", "runs"):
        assert (user.ledger / name).stat().st_mode & 0o007 == 0


def test_a_request_that_can_search_holds_none_of_the_tasks_files(user, provider):
    write(
        user.task, {"NOTES.md": "MARK-document", "agents/scout.md": "---\nevery: 1\n---\nYou are the scout."}
    )
    user.routes.write_text(table_text(extra='[routes.scout]\nchain = ["openrouter:acme/scout"]'))
    provider.script("acme/scout", ABSTAIN)
    provider.script(ENGINEER, costing(90) | {"why": "COST = 90"}, costing(101) | {"why": "COST = 101"})
    user.run(generations=3)
    searches = provider.sent_to("acme/scout")
    assert len(searches) == 3
    assert "Lower the cost." in prompt_of(searches[0])
    for private in ("COST", "MARK", "doubled", "checked ["):
        assert private not in json.dumps(searches)


def test_a_role_that_needs_the_files_cannot_search(user, provider):
    write(user.task, {"agents/falsifier.md": "---\nmode: web\n---\nYou are the falsifier."})
    assert "a request that can search the web holds none" in user.run().json["error"]
    assert provider.requests == []


@pytest.mark.parametrize(
    ("fault", "told"),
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
@pytest.mark.parametrize("kept_apart", ["hidden", "ignored"])
def test_roles_learn_how_a_build_failed_and_nothing_that_it_printed_of_hidden_inputs(
    user, provider, fault, told, kept_apart
):
    if kept_apart == "ignored":
        user.change("task.toml", 'hidden = ["holdout/"]', "")
        write(user.task, {".gitignore": "holdout/"})
    user.change("inputs.py", "cases =", "os.system('cp holdout/answer $HARNESS_IN')\ncases =")
    reads = "import json, os, sys\nsecret = open(os.environ['HARNESS_IN'] + '/answer').read()\n"
    provider.script(ENGINEER, proposes(reads + fault), envelope("abstain"))
    user.run(generations=2)
    _, repair, next_brief = map(prompt_of, provider.requests)
    for brief in (repair, next_brief):
        assert told in brief
        assert SECRET not in brief.replace("_", "-")
    [(for_the_user,)] = user.query("SELECT detail FROM candidates WHERE status = 'invalid'")
    assert re.search(f"{SECRET}|a line of an ignored file", for_the_user.replace("_", "-"))
