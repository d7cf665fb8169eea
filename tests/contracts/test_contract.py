"""Loading a contract that a task overrides."""

import pytest

from harness.errors import ConfigError
from harness.research.roles import load_roles
from harness.routing.table import load_table
from tests.support.dispatch import table_text
from tests.support.terminal import write_task


def load_roles_with_reviewer(folder, contract_text):
    write_task(folder, **{"agents/reviewer.md": contract_text})
    (folder / "table.toml").write_text(table_text())
    return load_roles(folder, load_table(folder / "table.toml", {}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nmode: read\nJudge.", "front matter between"),
        ("---\nmode: [\n---\nJudge.", "not valid YAML"),
        ("---\nmode: read\n---\n", "no prose"),
        ("---\nsubstitutoin: never\n---\nJudge.", "did you mean 'substitution'"),
        ("---\ndecisions: [approve]\n---\nJudge.", "must have approve and reject"),
        ("---\nindependent_of: nobody\n---\nJudge.", "'nobody' is not a role"),
    ],
)
def test_a_bad_contract_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=f"reviewer.md: .*{cause}"):
        load_roles_with_reviewer(tmp_path, text)


def test_an_override_keeps_a_policy_that_it_does_not_mention(tmp_path):
    roles = load_roles_with_reviewer(tmp_path, "---\nmode: read\n---\nJudge.")
    assert roles.reviewer.policy.substitution == "never"
