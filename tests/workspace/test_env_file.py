"""Keys in a `.env`: which file serves a command, and what a stranger's file cannot do."""

import codecs
import os
import sys

import pytest

import harness
from tests.support.dispatch import table_text
from tests.support.pairing import git, make_repository
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, KEY, Provider, envelope
from tests.support.terminal import TASK, costing

pytestmark = pytest.mark.slow

OTHER_KEY = "another-dummy-key-9876543210"
ROUTES = "".join(f'[routes.{role}]\nchain = ["openrouter:{BACKUP}"]\n' for role in ("cheap", "code-reviewer"))


@pytest.fixture(autouse=True)
def _address_in_the_table(terminal, provider):
    """Whatever a test's `.env` says or fails to say, no request can leave this machine."""
    for name in ("HARNESS_ENV_FILE", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"):
        del terminal.environment[name]
    address = f'[providers.openrouter]\nbase_url = "{provider.url}"\n'
    terminal.routes.write_text(table_text(extra=ROUTES + address))
    provider.script(ENGINEER, ABSTAIN)
    provider.script(BACKUP, envelope("approve", findings=[], next_steps=[]))


def make_workspace(folder, keys=f"OPENROUTER_API_KEY={KEY}\n"):
    for name in ("routes", "ledger"):
        (folder / name).mkdir(exist_ok=True)
    (folder / ".env").write_text(keys)


def review(terminal):
    return terminal.harness("review", "--routes", terminal.routes, cwd=terminal.project)


def test_a_workspaces_key_serves_each_kind_of_command_and_is_kept_nowhere(terminal, provider):
    make_workspace(terminal.home)
    make_repository(terminal)
    results = [
        terminal.run("--no-sandbox"),
        terminal.delegate("cheap", "Hi."),
        review(terminal),
        terminal.harness("doctor", "--routes", terminal.routes),
        terminal.harness("meter", "--budget", 1, "--routes", terminal.routes, "--", "env"),
        terminal.harness(*terminal.schedule("run", "--no-sandbox", "--ticks", 1), cwd=terminal.task),
    ]
    assert [result.code for result in results] == [0] * 6
    assert provider.keys == {f"Bearer {KEY}"}
    assert results[2].err.count(f"{terminal.home}/.env sets OPENROUTER_API_KEY") == 1
    assert not [result for result in results if KEY in result.out + result.err]
    ledger_files = [path for path in terminal.ledger.rglob("*") if path.is_file()]
    assert not [path for path in ledger_files if KEY.encode() in path.read_bytes()]


def test_the_shell_wins_for_a_command_and_for_a_tick(terminal, provider):
    make_workspace(terminal.home)
    terminal.environment["OPENROUTER_API_KEY"] = OTHER_KEY
    terminal.delegate("cheap", "Hi.")
    terminal.harness(*terminal.schedule("run", "--no-sandbox", "--ticks", 1))
    assert len(provider.requests) == 2
    assert provider.keys == {f"Bearer {OTHER_KEY}"}


def test_a_file_as_windows_saves_it_serves_in_a_plain_folder(terminal, provider):
    text = f'# clé\r\n\r\nexport OPENROUTER_API_KEY="{KEY}" # mine\r\n'
    (terminal.home / ".env").write_bytes(codecs.BOM_UTF8 + text.encode())
    terminal.delegate("cheap", "Hi.")
    assert provider.keys == {f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(f"OPENROUTER_API_KEY={KEY}".encode("utf-16"), "save it as UTF-8"), (KEY.encode(), "line 1: expected")],
)
def test_a_file_that_cannot_be_read_is_named_and_not_shown(terminal, content, cause):
    (terminal.home / ".env").write_bytes(content)
    result = terminal.delegate("cheap", "Hi.")
    assert result.code == 2
    assert cause in result.err
    assert ".env" in result.json["error"]
    assert KEY not in result.err


def test_a_repositorys_own_keys_do_not_pay_unless_the_user_names_the_file(terminal, provider):
    make_repository(terminal)
    (terminal.project / ".env").write_text(f"OPENROUTER_API_KEY={OTHER_KEY}\n")
    refused = review(terminal)
    assert refused.code == 2
    assert "set HARNESS_ENV_FILE=.env" in refused.err
    terminal.environment["HARNESS_ENV_FILE"] = ".env"
    assert review(terminal).code == 0


def test_a_repositorys_own_file_goes_unmentioned_if_the_shell_has_a_key(terminal):
    make_repository(terminal)
    terminal.environment["OPENROUTER_API_KEY"] = KEY
    result = review(terminal)
    assert result.code == 0
    assert "HARNESS_ENV_FILE" not in result.err


def test_a_file_that_came_with_a_clone_is_not_read_even_in_a_workspace(terminal, provider):
    make_repository(terminal)
    make_workspace(terminal.project)
    git(terminal, "add", ".env")
    result = review(terminal)
    assert result.code == 2
    assert "git tracks it" in result.err


def test_a_file_cannot_send_the_shells_key_elsewhere(terminal, provider):
    terminal.environment["OPENROUTER_API_KEY"] = KEY
    with Provider() as elsewhere:
        make_workspace(terminal.home, f"OPENROUTER_BASE_URL={elsewhere.url}\nHTTP_PROXY={elsewhere.origin}\n")
        result = terminal.delegate("cheap", "Hi.")
    assert elsewhere.lookups == []
    assert provider.keys == {f"Bearer {KEY}"}
    assert "OPENROUTER_BASE_URL in" in result.err
    assert "only a schedule takes HTTP_PROXY" in result.err


def test_a_file_may_send_its_own_key_to_its_own_address(terminal):
    with Provider() as gateway:
        gateway.script(BACKUP, "Hello.")
        make_workspace(terminal.home, f"OPENROUTER_BASE_URL={gateway.url}\nOPENROUTER_API_KEY={KEY}\n")
        assert terminal.delegate("cheap", "Hi.").json["text"] == "Hello."


def test_only_the_costly_step_that_names_a_value_gets_it(terminal, provider):
    make_workspace(terminal.home, f"OPENROUTER_API_KEY={KEY}\nGPU_TOKEN={OTHER_KEY}\n")
    seen = terminal.home / "seen"
    (terminal.task / "bench.sh").write_text(
        f'echo "$GPU_TOKEN" > {seen}; echo \'{{"valid": true, "score": 1}}\''
    )
    step = '[costly.gpu]\ncommand = ["sh", "bench.sh"]\nprice_usd = 1\npass_env = ["GPU_TOKEN"]\n'
    (terminal.task / "task.toml").write_text(TASK + step)
    provider.script(ENGINEER, costing("50 + len(os.environ.get('GPU_TOKEN', ''))"))
    assert terminal.run("--no-sandbox").json["best_score"] == 50
    assert seen.read_text().strip() == OTHER_KEY
    metered = ("meter", "--budget", 1, "--routes", terminal.routes, "--", sys.executable, "-c")
    assert terminal.harness(*metered, "import os; exit('GPU_TOKEN' in os.environ)").code == 0


async def test_python_reads_the_file_without_changing_its_own_environment(terminal, provider, monkeypatch):
    make_workspace(terminal.home)
    monkeypatch.delenv("HARNESS_ENV_FILE")
    async with harness.open_session(harness.load_table(terminal.routes), budget=1) as session:
        await session.ask("cheap", "Hi.")
    assert provider.keys == {f"Bearer {KEY}"}
    assert "OPENROUTER_API_KEY" not in os.environ
