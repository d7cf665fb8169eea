"""What an agent CLI can see and change in the user's own folder."""

import pytest

from tests.isolation.agents.helpers import delegate, route_to_fake_cli
from tests.support.pairing import differences, everything_in, git, make_repository

PRIVATE_KEY = "-----BEGIN {0}PRIVATE KEY-----\nb3BlbnNzaC1rZXk\n-----END {0}PRIVATE KEY-----\n"


@pytest.fixture(params=["bubblewrap", "landlock"])
def repository(request, terminal):
    terminal.environment["HARNESS_SANDBOX"] = request.param
    make_repository(terminal)


def test_key_files_in_the_folder_are_hidden_from_it(terminal):
    (terminal.project / ".a/b/c/d").mkdir(parents=True)
    for name in (".env", ".a/b/c/d/.env"):
        (terminal.project / name).write_text("SECRET=the-projects-key")
    route_to_fake_cli(
        terminal, "ask(); finish(subprocess.getoutput('cat .env .a/b/c/d/.env; ls ../ledger') + '.')"
    )
    text = delegate(terminal).json["text"]
    assert text.endswith(".")
    assert "the-projects-key" not in text
    assert "ledger.db" not in text


@pytest.mark.usefixtures("repository")
def test_it_edits_the_folder_and_cannot_write_git(terminal):
    script = (
        "echo new > old.txt; rm draft.txt; printf '\\0' > logo.png; echo x > .git/hooks/pre-commit; "
        "rm -rf .git/refs/heads/main; mv .git gone; mkdir -p sub/.git; echo x > sub/.git/config"
    )
    route_to_fake_cli(terminal, f"os.system({script!r}); finish(ask())")
    before = everything_in(terminal)
    assert delegate(terminal, "--write").code == 0
    changed = [name for name in differences(before, everything_in(terminal)) if "made-by-agent" not in name]
    assert changed == ["draft.txt", "logo.png", "old.txt"]


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("mode", [[], ["--write"]])
def test_secret_and_ignored_files_are_hidden_from_it_and_so_is_a_history_that_holds_one(terminal, mode):
    for name in ("id_rsa", "credentials.json", "run.log"):
        (terminal.project / name).write_text("MARK")
    (terminal.project / "notes.md").write_text(PRIVATE_KEY.format("") + "MARK")
    git(terminal, "add", "id_rsa")
    script = "cat id_rsa credentials.json run.log notes.md draft.txt; git show :id_rsa"
    route_to_fake_cli(terminal, f"ask(); finish(subprocess.getoutput({script!r}))")
    result = delegate(terminal, *mode)
    assert "unfinished draft.txt" in result.json["text"]
    assert "MARK" not in result.json["text"]
    assert "notes.md holds a private key" in result.err
    assert (terminal.project / "id_rsa").read_text() == "MARK"


@pytest.mark.usefixtures("repository")
def test_a_secret_that_is_only_in_the_history_or_in_a_cache_is_hidden_too(terminal):
    (terminal.project / ".app_cache").mkdir()
    for name, text in {"old.env": "MARK", ".app_cache/.env": "MARK", ".gitignore": ".app_cache"}.items():
        (terminal.project / name).write_text(text)
    git(terminal, "add", "old.env")
    git(terminal, "commit", "-m", "In")
    git(terminal, "rm", "old.env")
    git(terminal, "commit", "-m", "Out")
    route_to_fake_cli(
        terminal, "ask(); finish(subprocess.getoutput('git log -p; cat .app_cache/.env') + '.')"
    )
    result = delegate(terminal)
    assert "MARK" not in result.json["text"]
    assert ".git has old.env in its history" in result.err


def test_no_work_is_lost_where_it_has_to_work_on_a_copy(terminal):
    terminal.environment["HARNESS_SANDBOX"] = "landlock"
    make_repository(terminal)
    (terminal.project / "d").mkdir()
    (terminal.project / "d/a").write_text("a")
    script = "mv draft.txt draft.log; mv old.txt build.log; rm -r d; echo file > d"
    route_to_fake_cli(terminal, f"os.system({script!r}); finish(ask())")
    assert delegate(terminal, "--write").code == 0
    assert (terminal.project / "draft.log").read_text() == "unfinished draft.txt"
    assert (terminal.project / "d").read_text() == "file\n"
    assert (terminal.project / "build.log").read_text() == "unfinished build.log"
    assert next(terminal.ledger.glob("runs/not-written-*/build.log")).read_text() == "old\n"


def test_one_that_fails_in_the_middle_of_an_edit_is_not_run_again(terminal):
    route_to_fake_cli(terminal, "open('half', 'a').write('.'); sys.exit(1)")
    result = delegate(terminal, "--write")
    assert result.code == 4
    assert (terminal.project / "half").read_text() == "."
    assert "it failed after changing half" in result.json["error"]
