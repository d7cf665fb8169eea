"""Setting up a schedule. tests/schedulers has the real cron and the validators."""

import codecs
import plistlib
import subprocess

import pytest

from tests.schedule.helpers import run_schedule
from tests.support.provider import ABSTAIN, ENGINEER, KEY

pytestmark = pytest.mark.slow


def test_keys_come_from_an_env_file_as_windows_saves_it(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    address = terminal.environment.pop("OPENROUTER_BASE_URL")
    del terminal.environment["OPENROUTER_API_KEY"]
    text = f'export OPENROUTER_API_KEY="{KEY}"\r\n# clé\r\n\r\nOPENROUTER_BASE_URL = {address} \r\n'
    (terminal.home / "my keys").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert run_schedule(terminal, "--env-file", "my keys", "--ticks", 1).code == 0
    assert provider.keys == {f"Bearer {KEY}"}
    ledger_files = [path for path in terminal.ledger.rglob("*") if path.is_file()]
    assert not [path for path in ledger_files if KEY.encode() in path.read_bytes()]


def test_print_shows_absolute_paths_and_no_key_and_its_command_works(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    terminal.write_keys()
    out = terminal.harness(*terminal.schedule("install", "--timer", "launchd", "--print")).out
    agent = plistlib.loads(out.encode())
    assert agent["ProgramArguments"][-4:] == ["tick", str(terminal.task), "--ledger", str(terminal.ledger)]
    assert agent["StartInterval"] == 1800
    assert KEY not in out
    assert not (terminal.home / "Library").exists()
    subprocess.run(agent["ProgramArguments"], env={}, check=True, capture_output=True)
    assert len(provider.requests) == 1
    del terminal.environment["OPENROUTER_API_KEY"]
    assert "holds the value of OPENROUTER_API_KEY" in terminal.harness("steer", f"Use {KEY}").err


@pytest.mark.parametrize(
    ("keys", "every", "cause"),
    [
        ("", "30m", "put OPENROUTER_API_KEY in"),
        (f"A=1\n\n{KEY}\n", "30m", "line 3: expected NAME=value"),
        ("OPENROUTER_API_KEY=x", "30", "such as 30m"),
        ("OPENROUTER_API_KEY=x", "45m", "minutes that divide an hour"),
    ],
)
def test_settings_that_would_make_a_tick_fail_are_refused_at_once(terminal, keys, every, cause):
    (terminal.home / ".env").write_text(keys)
    result = terminal.harness(*terminal.schedule("install", "--timer", "cron", "--print", every=every))
    assert result.code == 2
    assert cause in result.err
    assert KEY not in result.err
