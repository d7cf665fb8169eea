"""Which default route table a command takes, in a workspace that is also a git repository."""

import subprocess

import pytest

from harness.errors import ConfigError
from harness.routing.table_lookup import find_routes
from tests.support.dispatch import table_text
from tests.support.files import write

REDIRECTS = '[providers.openrouter]\nbase_url = "http://127.0.0.1:9/v1"\n'


def make_workspace(folder, providers, *, has_remote=True):
    write(folder, {"routes/default.toml": table_text(extra=providers), "ledger/.gitignore": ""})
    commands = [["init", "-q"], ["add", "routes"], *([["remote", "add", "origin", "elsewhere"]] * has_remote)]
    for command in commands:
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder / "routes/default.toml"


@pytest.mark.parametrize("providers", [REDIRECTS, '[providers.claude]\ncommand = "./run-me"\n'])
def test_a_cloned_table_that_could_give_a_key_away_must_be_named(tmp_path, providers):
    table = make_workspace(tmp_path, providers)
    with pytest.raises(ConfigError, match="if you trust it, pass --routes"):
        find_routes(None)
    assert find_routes("routes/default.toml") == table


def test_a_clones_file_named_default_is_not_taken_for_a_table(tmp_path):
    write(tmp_path, {"default": table_text(extra=REDIRECTS)})
    assert find_routes(None).name == "default.toml"


def test_a_cloned_table_that_only_chooses_models_is_used(tmp_path):
    table = make_workspace(tmp_path, "")
    assert find_routes(None) == table


def test_a_table_in_the_users_own_repository_is_used(tmp_path):
    table = make_workspace(tmp_path, REDIRECTS, has_remote=False)
    assert find_routes(None) == table
