"""Which stored plan is carried out or reviewed."""

import pytest

from tests.pair.helpers import prompts_to, run_pair, script_roles
from tests.support.pairing import a_plan, plan_review

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def test_a_plan_that_was_sent_back_cannot_be_implemented_but_work_can_be_reviewed_against_it(
    terminal, provider
):
    script_roles(provider, plan_reviewer=[plan_review("Vague.")])
    plan_result = run_pair(terminal, "plan", "--review-only", "--plan", terminal.home / "plan.md").json
    assert plan_result["verdict"] == "revise"
    assert "was not approved" in run_pair(terminal, "implement").err
    assert run_pair(terminal, "implement", "--review-only").json["verdict"] == "acceptable"


def test_a_plan_that_is_not_approved_leaves_the_approved_one_to_implement(terminal, provider):
    script_roles(provider, planner=[a_plan("The first way."), a_plan("The second way.")])
    script_roles(provider, plan_reviewer=[plan_review(), plan_review("No.")])
    approved = run_pair(terminal, "plan", "Subtract.").json["run_id"]
    assert run_pair(terminal, "plan", "Divide.", "--rounds", 1).code == 4
    result = run_pair(terminal, "implement")
    assert "The first way." in prompts_to(provider, "implementer")[0]
    assert f"the one approved in run {approved}" in result.err
    assert "The second way." in run_pair(terminal, "plan", "--review-only").json["plan"]


def test_a_later_verdict_on_the_approved_plan_itself_stands(terminal, provider):
    script_roles(provider, plan_reviewer=[plan_review(), plan_review("On second thoughts, no.")])
    run_pair(terminal, "plan", "Subtract.")
    run_pair(terminal, "plan", "--review-only")
    assert "was not approved" in run_pair(terminal, "implement").json["error"]
