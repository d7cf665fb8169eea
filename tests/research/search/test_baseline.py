"""Which program a run starts from, when earlier runs have made gains."""

from tests.research.search.programs import WRONG_ABOVE_50
from tests.support.provider import ENGINEER, envelope
from tests.support.terminal import costing


def test_the_next_run_starts_from_the_best_until_the_user_changes_the_program(terminal, provider):
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    assert terminal.run().json["baseline_score"] == 100
    assert terminal.run().json["baseline_score"] == 90
    terminal.change("program.py", "COST = 100", "COST = 95")
    assert terminal.run().json["baseline_score"] == 95


def test_an_earlier_best_that_a_stricter_scorer_refuses_is_not_built_on(terminal, provider):
    provider.script(ENGINEER, costing(90, WRONG_ABOVE_50), envelope("abstain"))
    terminal.run()
    terminal.change("inputs.py", "4, 5", "4, 500")
    result = terminal.run()
    assert result.json["baseline_score"] == 100
    assert "no longer passes" in result.err


def test_the_users_own_program_leads_again_when_a_new_scorer_prefers_it(terminal, provider):
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    terminal.run()
    terminal.change("score.py", 'score = result["cost"]', 'score = 1000 - result["cost"]')
    assert terminal.run().json["baseline_score"] == 900


def test_a_run_that_began_from_scratch_does_not_bury_an_earlier_best(terminal, provider):
    provider.script(ENGINEER, costing(50, WRONG_ABOVE_50), costing(90), envelope("abstain"))
    terminal.run()
    terminal.change("inputs.py", "4, 5", "4, 500")
    terminal.run()
    terminal.change("inputs.py", "4, 500", "4, 5")
    assert terminal.run().json["baseline_score"] == 50
