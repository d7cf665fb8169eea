"""harness resume. tests/crashes kills a run at every write, and at random."""

import shutil
from decimal import Decimal

from tests.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, HeldReply, Raw, Says, envelope
from tests.user import costing, one_better


def test_after_a_kill_only_the_call_in_flight_is_bought_again(user, provider):
    provider.script(ENGINEER, one_better)
    provider.script(REVIEWER, reviewer := HeldReply(envelope("approve")))
    with user.start_run(generations=2) as process:
        assert reviewer.arrived.wait(60)
        process.kill()
    reviewer.release.set()
    shutil.rmtree(user.task)
    result = user.resume().json
    assert (result["status"], result["best_score"], result["candidates"]) == ("completed", 98, 2)
    assert [len(provider.sent_to(model)) for model in (ENGINEER, FALSIFIER, REVIEWER)] == [2, 2, 3]
    assert user.query("SELECT count(*) FROM settlements WHERE basis = 'assumed'") == [(1,)]
    assert Decimal(result["spent_usd"]) > provider.bill


def test_the_budget_is_not_refilled_unless_it_is_raised(user, provider):
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=1000))
    first = user.run("--no-sandbox", generations=8, budget="0.08").json
    again = user.resume().json
    assert (again["status"], again["spent_usd"]) == ("budget_exhausted", first["spent_usd"])
    assert user.resume("--budget", "0.001").code == 2
    raised = user.resume("--budget", 1).json
    assert (raised["run_id"], raised["status"], raised["budget_usd"]) == (first["run_id"], "completed", "1")
    assert (len(provider.requests), Decimal(raised["spent_usd"])) == (8, provider.bill)


def test_after_an_exhausted_chain_the_next_step_is_run_and_a_changed_scorer_measures_again(user, provider):
    provider.script(ENGINEER, costing(50), costing(40))
    provider.script(REVIEWER, envelope("approve"), Raw(404), envelope("approve"))
    stopped = user.run("--no-sandbox", generations=2)
    assert (stopped.code, stopped.json["best_score"]) == (4, 50)
    user.change("score.py", 'result["cost"]', 'result["cost"] * 10')
    result = user.resume().json
    assert (result["baseline_score"], result["best_score"], result["promoted"]) == (1000, 400, 2)
    assert len(provider.sent_to(ENGINEER)) == 2


def test_a_leader_that_the_changed_scorer_refuses_is_revoked(user, provider):
    provider.script(ENGINEER, costing(50), Raw(404), ABSTAIN)
    assert user.run("--no-sandbox", generations=2).code == 4
    user.change("score.py", "valid = ", 'valid = result["cost"] > 60 and ')
    assert (user.resume().json["best_score"], user.fates[0]) == (100, "revoked")
