"""What the copy of a repository holds, for roles and for checks."""

import json
import shutil

import pytest

from tests.pair.helpers import (
    ADDS_A_FILE,
    APPROVES_CODE,
    BREAKS_SUM,
    implement,
    implement_once,
    prompts_to,
    run_pair,
    script_roles,
)
from tests.support.files import PRIVATE_KEY, SECRETS, write
from tests.support.pairing import (
    git,
    implemented,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def test_a_traceback_does_not_show_a_role_the_lines_of_an_ignored_file(terminal, provider):
    write(terminal.project, {".gitignore": "local.py", "local.py": "connect(password='MARK-ignored')"})
    implement_once(terminal, "python3 local.py")
    assert "NameError" in prompts_to(provider, "implementer")[0]
    assert "MARK" not in json.dumps(provider.requests)


# Each of these puts a file that says "a + b" into the repository, and returns its path.
def add_submodule(terminal):
    library = terminal.home / "library"
    write(library, {"rule.txt": "a + b"})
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
    script_roles(provider, implementer=[BREAKS_SUM, ADDS_A_FILE])
    [broken] = implement_once(terminal, check).json["checks"]
    assert broken["fault"]
    assert not broken["failed_before"]
    assert implement_once(terminal, check).json["applied"]


def test_an_edit_inside_a_submodule_can_be_made_and_undone(terminal, provider):
    rule = terminal.project / add_submodule(terminal)
    script_roles(provider, implementer=[implemented(("lib/rule.txt", "+", "-"), ("lib/new.txt", "", "new"))])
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
    script_roles(provider, code_reviewer=[APPROVES_CODE])
    result = run_pair(terminal, "review").json
    assert {"lib/rule.txt", "lib/new.txt"} <= set(result["changed"])
    [prompt] = prompts_to(provider, "code-reviewer")
    assert "+MARK-edited" in prompt
    assert "+MARK-new" in prompt


def test_what_a_reviewer_cannot_be_shown_is_listed(terminal, provider):
    add_submodule(terminal)
    shutil.rmtree(terminal.project / "lib")
    (terminal.project / "lib").mkdir()
    git(terminal, "update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    (terminal.project / "link").symlink_to("sum.py")
    write(terminal.project, {"env/pyvenv.cfg": "", "env/bin/tool": "", "src/.http_cache/code.py": "MARK-new"})
    script_roles(provider, code_reviewer=[APPROVES_CODE])
    assert {"lib", "link", "env"} <= set(run_pair(terminal, "review").json["not_reviewed"])
    assert "+MARK-new" in prompts_to(provider, "code-reviewer")[0]


def test_no_role_or_check_gets_a_secret_and_no_role_an_ignored_file(terminal, provider):
    write(terminal.project, SECRETS | {"deleted.txt": PRIVATE_KEY.format("") + "MARK-secret"})
    git(terminal, "add", "notes.md", "id_rsa", "deleted.txt")
    git(terminal, "commit", "-m", "Careless")
    write(
        terminal.project,
        {"id_rsa": "MARK-secret, changed", "keys.log": PRIVATE_KEY.format("") + "MARK-secret"},
    )
    (terminal.project / "deleted.txt").unlink()
    script_roles(provider, code_reviewer=[APPROVES_CODE])
    assert {"id_rsa", "deleted.txt", ".netrc"} <= set(run_pair(terminal, "review").json["not_reviewed"])
    result = implement_once(terminal, "test -f build.log && ! grep -r MARK- .")
    assert result.json["checks"][0]["fault"] is None
    assert result.json["left_out"].keys() == {*SECRETS, ".env", "keys.log"}
    assert "id_rsa is named like a secret" in result.err
    assert "MARK-secret" not in json.dumps(provider.requests)
    assert "unfinished build.log" not in json.dumps(provider.requests)
    assert (terminal.project / "id_rsa").exists()


def test_a_key_made_for_tests_can_be_included(terminal):
    write(terminal.project, {"test.pem": PRIVATE_KEY.format("")})
    assert implement(terminal, "--check", "test -f test.pem", "--include", "*.pem").json["applied"]
