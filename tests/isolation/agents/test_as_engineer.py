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


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_it_can_evaluate_its_copy_from_its_shell_a_limited_number_of_times(terminal, provider, sandbox):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    # An edit to the scorer is refused with nothing run, which uses up evaluations quickly.
    commands = (
        "sed -i s/100/60/ program.py; evaluate 7; cat $HARNESS_HISTORY/index.md; cp score.py $TMPDIR;"
        "echo >> score.py; for n in $(seq 10); do evaluate; done; cp $TMPDIR/score.py ."
    )
    install(terminal, f"finish(ask(system=subprocess.getoutput({commands!r})))")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=priced(LINK)))
    provider.script(MODEL, envelope("propose", edits=[]))
    assert terminal.run().json["best_score"] == 60
    printed = provider.sent_to(MODEL)[0]["system"]
    assert "Valid, with a score of 60" in printed
    assert "# Earlier candidates" in printed
    assert printed.count("'score.py' is not editable") == 9
    assert printed.endswith("you have used all 10 of your evaluations.")
