"""What the copy of a repository holds, and when a check holds a change back."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.pair.test_pair import ADDS, BREAKS, _repository, implement, pair, prompts, says  # noqa: F401
from tests.support.pairing import a_plan, git, implemented, plan_review
from tests.support.provider import envelope
from tests.workspace.test_private_files import SECRETS, write
from tests.workspace.test_secret_files import PRIVATE_KEY

pytestmark = pytest.mark.slow

SUITE = """\
import unittest
from sum import add
class Sums(unittest.TestCase):
    def test_a_known_fault(self):
        self.assertEqual(add("1", "1"), 2)
    def test_small(self):
        self.assertEqual(add(1, 2), 3)
"""
APPROVES = envelope("approve", findings=[], next_steps=[])


@pytest.fixture
def suite(terminal):
    write(terminal.project, {"test_sum.py": SUITE})
    terminal.environment["PATH"] = f"{Path(sys.executable).parent}:{terminal.environment['PATH']}"


def checked(terminal, check):
    return implement(terminal, "--check", check, "--rounds", 1)


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize("check", ["pytest -q", "cd . && python -m pytest 2>&1", "python -m unittest"])
def test_a_suite_with_one_old_failure_lets_through_only_a_change_that_adds_none(terminal, provider, check):
    says(provider, implementer=[BREAKS, ADDS])
    held_back = checked(terminal, check)
    assert held_back.code == 4
    assert "test_small" in held_back.json["checks"][0]["why_not_excused"]
    assert b"a + b" in (terminal.project / "sum.py").read_bytes()
    applied = checked(terminal, check).json
    assert applied["applied"]
    assert applied["checks"][0]["excused"]


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    "check",
    [
        "false",
        "pytest -q -x",
        "python -m unittest -f",
        "pytest -q -k fault && pytest -q -k small",
        "env pytest -q -k fault; exit 1",
    ],
)
def test_a_failure_that_may_hide_another_is_not_excused(terminal, provider, check):
    says(provider, implementer=[BREAKS])
    result = checked(terminal, check)
    assert result.json["verdict"] == "fails_a_check"
    assert "a check fails already" in result.err


@pytest.mark.usefixtures("suite")
def test_a_test_that_is_taken_out_is_no_excuse(terminal, provider):
    says(provider, implementer=[implemented(("test_sum.py", "def test_small", "def small"))])
    assert "0 tests pass, where 1 did" in checked(terminal, "pytest -q").json["checks"][0]["why_not_excused"]


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    ("needs", "lacks"),
    [('open(".env")', ".env"), ('__import__("subprocess").run(["git", "status"], check=True)', ".git")],
)
def test_a_test_that_fails_for_what_the_copy_lacks_is_no_old_failure(terminal, provider, needs, lacks):
    write(terminal.project, {"test_sum.py": SUITE.replace('self.assertEqual(add("1", "1"), 2)', needs)})
    [check] = checked(terminal, "pytest -q").json["checks"]
    assert check["why_not_excused"] == f"it may need {lacks}, which the copy lacks"


def test_a_traceback_does_not_show_a_role_the_lines_of_an_ignored_file(terminal, provider):
    write(terminal.project, {".gitignore": "local.py", "local.py": "connect(password='MARK-ignored')"})
    checked(terminal, "python3 local.py")
    assert "NameError" in prompts(provider, "implementer")[0]
    assert "MARK" not in json.dumps(provider.requests)


def test_a_role_may_add_a_file_with_a_name_like_a_secrets(terminal, provider):
    says(provider, implementer=[implemented(("k8s/secret.yaml", "", "kind: Secret"))])
    assert implement(terminal).json["changed"] == ["k8s/secret.yaml"]


def test_a_check_that_failed_before_may_be_mended(terminal):
    assert checked(terminal, "test -f new/sub.py").json["applied"]


def add_submodule(terminal):
    write(library := terminal.home / "library", {"rule.txt": "a + b"})
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(terminal, "-C", library, *words)
    git(terminal, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    git(terminal, "add", ".gitmodules", "sum.py")
    git(terminal, "commit", "-m", "Second")
    return "lib/rule.txt"


def add_clone(terminal):
    write(terminal.project / "clone", {"rule.txt": "a + b"})
    git(terminal, "-C", "clone", "init")
    return "clone/rule.txt"


def add_link(terminal):
    write(terminal.project, {"rules/rule.txt": "a + b"})
    (terminal.project / "current").symlink_to(terminal.project / "rules")
    git(terminal, "add", "current")
    return "current/rule.txt"


def add_ignored_file(terminal):
    write(terminal.project, {"made/rule.log": "a + b"})
    return "made/rule.log"


def add_large_file(terminal):
    write(terminal.project, {"large.txt": "a + b\n" + "x" * 21_000_000})
    return "large.txt"


@pytest.mark.parametrize("add", [add_submodule, add_clone, add_link, add_ignored_file, add_large_file])
def test_a_check_has_what_the_users_tree_has(terminal, provider, add):
    check = f'grep -qF "$(head -n 1 {add(terminal)} || echo absent)" sum.py'
    says(provider, implementer=[BREAKS, ADDS])
    [broken] = checked(terminal, check).json["checks"]
    assert broken["fault"]
    assert not broken["failed_before"]
    assert checked(terminal, check).json["applied"]


def test_an_edit_inside_a_submodule_can_be_made_and_undone(terminal, provider):
    rule = terminal.project / add_submodule(terminal)
    says(provider, implementer=[implemented(("lib/rule.txt", "+", "-"), ("lib/new.txt", "", "new"))])
    result = implement(terminal).json
    assert rule.read_text() == "a - b"
    terminal.harness("apply", result["run_id"], "--undo")
    assert rule.read_text() == "a + b"


@pytest.mark.parametrize("committed", [False, True])
def test_a_reviewer_sees_what_changed_inside_a_submodule(terminal, provider, committed):
    add_submodule(terminal)
    write(terminal.project, {"lib/rule.txt": "MARK-edited\n", "lib/new.txt": "MARK-new\n"})
    if committed:
        git(terminal, "-C", "lib", "add", ".")
        git(terminal, "-C", "lib", "commit", "-m", "Inside")
    says(provider, code_reviewer=[APPROVES])
    result = pair(terminal, "review").json
    assert {"lib/rule.txt", "lib/new.txt"} <= set(result["changed"])
    [prompt] = prompts(provider, "code-reviewer")
    assert "+MARK-edited" in prompt
    assert "+MARK-new" in prompt


def test_what_a_reviewer_cannot_be_shown_is_listed(terminal, provider):
    add_submodule(terminal)
    shutil.rmtree(terminal.project / "lib")
    (terminal.project / "lib").mkdir()
    git(terminal, "update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    (terminal.project / "link").symlink_to("sum.py")
    write(terminal.project, {"env/pyvenv.cfg": "", "env/bin/tool": "", "src/.http_cache/code.py": "MARK-new"})
    says(provider, code_reviewer=[APPROVES])
    assert {"lib", "link", "env"} <= set(pair(terminal, "review").json["not_reviewed"])
    assert "+MARK-new" in prompts(provider, "code-reviewer")[0]


def test_no_role_or_check_gets_a_secret_and_no_role_an_ignored_file(terminal, provider):
    write(terminal.project, SECRETS | {"deleted.txt": PRIVATE_KEY.format("") + "MARK-secret"})
    git(terminal, "add", "notes.md", "id_rsa", "deleted.txt")
    git(terminal, "commit", "-m", "Careless")
    write(
        terminal.project,
        {"id_rsa": "MARK-secret, changed", "keys.log": PRIVATE_KEY.format("") + "MARK-secret"},
    )
    (terminal.project / "deleted.txt").unlink()
    says(provider, code_reviewer=[APPROVES])
    assert {"id_rsa", "deleted.txt", ".netrc"} <= set(pair(terminal, "review").json["not_reviewed"])
    result = checked(terminal, "test -f build.log && ! grep -r MARK- .")
    assert result.json["checks"][0]["fault"] is None
    assert result.json["left_out"].keys() == {*SECRETS, ".env", "keys.log"}
    assert "id_rsa is named like a secret" in result.err
    assert "MARK-secret" not in json.dumps(provider.requests)
    assert "unfinished build.log" not in json.dumps(provider.requests)
    assert (terminal.project / "id_rsa").exists()


def test_a_key_made_for_tests_can_be_included(terminal):
    write(terminal.project, {"test.pem": PRIVATE_KEY.format("")})
    assert implement(terminal, "--check", "test -f test.pem", "--include", "*.pem").json["applied"]


def test_a_plan_that_is_not_approved_leaves_the_approved_one_to_implement(terminal, provider):
    says(provider, planner=[a_plan("The first way."), a_plan("The second way.")])
    says(provider, plan_reviewer=[plan_review(), plan_review("No.")])
    approved = pair(terminal, "plan", "Subtract.").json["run_id"]
    assert pair(terminal, "plan", "Divide.", "--rounds", 1).code == 4
    result = pair(terminal, "implement")
    assert "The first way." in prompts(provider, "implementer")[0]
    assert f"the one approved in run {approved}" in result.err
    assert "The second way." in pair(terminal, "plan", "--review-only").json["plan"]


def test_a_later_verdict_on_the_approved_plan_itself_stands(terminal, provider):
    says(provider, plan_reviewer=[plan_review(), plan_review("On second thoughts, no.")])
    pair(terminal, "plan", "Subtract.")
    pair(terminal, "plan", "--review-only")
    assert "was not approved" in pair(terminal, "implement").json["error"]
