"""An agent CLI as a research run's engineer: only its real edits count."""

import pytest

from tests.support.dispatch import priced, table_text
from tests.support.fake_cli import LINK, MODEL, install
from tests.support.provider import envelope
from tests.support.terminal import costing


def run_as_engineer(terminal, provider, edit, reply=None):
    """Run one generation with a fake CLI as the engineer. It runs `edit`, and then asks its model."""
    install(terminal, f"{edit}\nfinish(ask())")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=priced(LINK)))
    provider.script(MODEL, reply or envelope("propose", edits=[]))
    return terminal.run()


def test_what_it_really_changed_counts_and_not_what_it_claims(terminal, provider):
    edit = "os.system('sed -i s/100/60/ program.py; touch notes.log')"
    assert run_as_engineer(terminal, provider, edit, costing(1)).json["best_score"] == 60


def test_edits_that_it_only_claims_are_not_applied(terminal, provider):
    assert run_as_engineer(terminal, provider, "pass", costing(1)).json["best_score"] == 100
    assert terminal.fates == ["dropped"]


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ("os.system('sed -i s/100/1/ program.py; sed -i s/2.\\\\*.n/n/ score.py')", "bad_edit"),
        ("os.system('sed -i -e s/100/1/ -e s/n.+.n/n/ program.py')", "invalid"),
        ("os.remove('score.py')", "dropped"),
        ("os.remove('program.py'); os.symlink('/etc/passwd', 'program.py')", "dropped"),
        ("pass", "dropped"),
    ],
)
def test_an_agent_that_claims_success_gains_nothing_by_it(terminal, provider, edit, status):
    assert run_as_engineer(terminal, provider, edit).json["best_score"] == 100
    assert terminal.fates == [status]
