"""What becomes of a candidate, through the real command."""

import json
import threading

import pytest

from tests.desk import table_text
from tests.provider import BACKUP, ENGINEER, FALSIFIER, REVIEWER, Raw, Says, endpoint, envelope
from tests.user import PROGRAM, SCORER, SECRET, costing, never_repairing, proposes, wait_until
from tests.wires import prompt_of

WRONG_ABOVE_50 = "n + n if n < 50 else 0"


def test_a_gain_is_promoted_after_both_judges_have_seen_what_they_need(user, provider):
    edit = {"path": "program.py", "old": "COST = 100", "new": "COST = 90"}
    quote = {"kind": "file", "ref": "program.py", "text": "COST = 100"}
    provider.script(ENGINEER, envelope("propose", why="A smaller cost.", evidence=[quote], edits=[edit]))
    provider.script(FALSIFIER, envelope("survive", why="Nothing breaks.", cases=["77"]))
    result = user.run()
    assert result.code == 0
    expected = {"status": "completed", "rehearsal": False, "budget_usd": "10", "error": None}
    expected |= {"baseline_score": 100, "best_score": 90, "candidates": 1, "promoted": 1}
    assert result.json.items() >= (expected | {"spent_usd": f"{provider.bill.normalize():f}"}).items()
    engineer, falsifier, reviewer = map(prompt_of, provider.requests)
    for needed in ("Lower the cost.", PROGRAM, SCORER, "score = 100", "size = 7", "checked [1, 2, 3, 4, 5]"):
        assert needed in engineer
    for needed in ("-COST = 100\n+COST = 90", "parent.score = 100", "A smaller cost.", 'such as "99"'):
        assert needed in falsifier
        assert needed in reviewer
    assert "Nothing breaks." in reviewer
    assert SECRET not in engineer + falsifier + reviewer
    assert (user.task / "program.py").read_text() == PROGRAM
    steps = {name.removeprefix("lane/1/generation/1/") for (name,) in user.query("SELECT name FROM steps")}
    assert steps >= {"choice", "engineer", "evaluate", "falsifier", "reviewer"}


def test_only_a_valid_gain_costs_a_judge_and_failures_reach_the_next_brief(user, provider):
    missing = envelope("propose", edits=[{"path": "program.py", "old": "absent", "new": ""}])
    replies = [envelope("abstain"), missing, costing(1, "n"), costing(101), proposes("1/0"), costing("100.0")]
    provider.script(ENGINEER, never_repairing(*replies))
    assert user.run(generations=6).json["best_score"] == 100
    assert user.fates == ["abstained", "bad_edit", "invalid", "not_better", "invalid", "not_better"]
    assert provider.requests == provider.sent_to(ENGINEER)
    first, last = prompt_of(provider.requests[0]), prompt_of(provider.requests[-1])
    assert prompt_of(provider.requests[2]).startswith(first.partition("\n# Your lane's slant")[0])
    for lesson in ("occurs nowhere", "not_better, score 101", "ZeroDivisionError"):
        assert lesson in last


def test_maximizing(user, provider):
    user.change("task.toml", "minimize", "maximize")
    provider.script(ENGINEER, costing(90), costing(110))
    assert user.run(generations=2).json["best_score"] == 110


@pytest.mark.parametrize("decision", ["kill", "survive"])
def test_a_counterexample_kills_and_joins_every_later_evaluation(user, provider, decision):
    provider.script(ENGINEER, *(costing(cost, WRONG_ABOVE_50) for cost in (50, 51, 52)))
    provider.script(FALSIFIER, envelope(decision, cases=["7", "not a number", "99"]))
    user.run(generations=2)
    user.run()
    assert user.fates == ["killed", "invalid", "invalid"]
    assert user.query("SELECT text FROM counterexamples") == [("99",)]
    assert provider.sent_to(REVIEWER) == []


@pytest.mark.parametrize(
    ("cases", "review", "fate"),
    [
        ([], None, "killed"),
        (["not a number"], None, "killed"),
        (["99"], "approve", "promoted"),
        (["99"], "reject", "rejected"),
    ],
)
def test_a_kill_stands_unless_a_case_refutes_it(user, provider, cases, review, fate):
    provider.script(ENGINEER, costing(50))
    provider.script(FALSIFIER, envelope("kill", cases=cases))
    provider.script(REVIEWER, envelope(review))
    assert user.run().json["best_score"] == (50 if fate == "promoted" else 100)
    assert user.fates == [fate]
    assert ["The candidate passed" in prompt_of(r) for r in provider.sent_to(REVIEWER)] == [True] * bool(
        review
    )


def test_a_gain_that_does_not_repeat_never_reaches_a_judge(user, provider):
    """Unconfined, the candidate can remember that it has run, and so be good only once."""
    once = "150 if os.path.exists({0!r}) else os.mkdir({0!r}) or 50".format(str(user.home / "ran"))
    provider.script(ENGINEER, costing(once))
    user.run("--no-sandbox")
    assert user.fates == ["unconfirmed"]
    assert provider.sent_to(FALSIFIER) == []
    assert "no sandbox" in user.harness("report").out


def test_a_slow_lane_holds_up_no_other_and_cannot_undo_their_gains(user, provider):
    def slow(_):
        wait_until(lambda: len(provider.sent_to(ENGINEER)) >= 3)
        return costing(90)

    provider.script(ENGINEER, slow, costing(80), envelope("abstain"))
    assert user.run(generations=2, width=2).json["best_score"] == 80
    assert sorted(user.fates) == ["abstained", "abstained", "promoted", "superseded"]


def test_a_promotion_is_revoked_when_another_lanes_counterexample_breaks_it(user, provider):
    arrived = threading.Event()

    def finds_it_late(_):
        arrived.set()
        wait_until(lambda: "promoted" in user.fates)
        return envelope("kill", cases=["99"])

    provider.script(
        ENGINEER, costing(70, WRONG_ABOVE_50), lambda _: arrived.wait() and costing(60, WRONG_ABOVE_50)
    )
    provider.script(FALSIFIER, finds_it_late, envelope("survive"))
    result = user.run(width=2).json
    assert (result["best_score"], result["promoted"], sorted(user.fates)) == (100, 0, ["killed", "revoked"])


def test_a_case_found_during_review_still_stops_the_promotion(user, provider):
    reviewing = threading.Event()

    def approves_late(_):
        reviewing.set()
        wait_until(lambda: "killed" in user.fates)
        return envelope("approve")

    provider.script(
        ENGINEER, costing(70, WRONG_ABOVE_50), lambda _: reviewing.wait() and costing(60, WRONG_ABOVE_50)
    )
    provider.script(FALSIFIER, envelope("survive"), envelope("kill", cases=["99"]))
    provider.script(REVIEWER, approves_late)
    assert user.run(width=2).json["best_score"] == 100
    assert user.fates == ["killed", "killed"]


def test_the_next_run_starts_from_the_best_until_the_user_changes_the_program(user, provider):
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    assert [user.run().json["baseline_score"] for _ in range(2)] == [100, 90]
    user.change("program.py", "COST = 100", "COST = 95")
    assert user.run().json["baseline_score"] == 95


def test_an_earlier_best_that_a_stricter_scorer_refuses_is_not_built_on(user, provider):
    provider.script(ENGINEER, costing(90, WRONG_ABOVE_50), envelope("abstain"))
    user.run()
    user.change("inputs.py", "4, 5", "4, 500")
    result = user.run()
    assert result.json["baseline_score"] == 100
    assert "no longer passes" in result.err


def test_the_users_own_program_leads_again_when_a_new_scorer_prefers_it(user, provider):
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    user.run()
    user.change("score.py", 'score = result["cost"]', 'score = 1000 - result["cost"]')
    assert user.run().json["baseline_score"] == 900


def test_a_run_that_began_from_scratch_does_not_bury_an_earlier_best(user, provider):
    provider.script(ENGINEER, costing(50, WRONG_ABOVE_50), costing(90), envelope("abstain"))
    user.run()
    user.change("inputs.py", "4, 5", "4, 500")
    user.run()
    user.change("inputs.py", "4, 500", "4, 5")
    assert user.run().json["baseline_score"] == 50


@pytest.mark.parametrize("runs", [[2], [1, 1]], ids=["in this run", "in an earlier run"])
def test_a_fault_that_the_parent_shares_brings_both_down(user, provider, runs):
    provider.script(ENGINEER, costing(90, WRONG_ABOVE_50), costing(80, WRONG_ABOVE_50))
    provider.script(FALSIFIER, envelope("survive"), envelope("survive", cases=["99"]))
    assert [user.run(generations=count).json["best_score"] for count in runs][-1] == 100
    assert user.fates[-2:] == ["revoked", "killed"]
    user.harness("export", "--to", "best")
    assert (user.home / "best/program.py").read_text() == PROGRAM


def test_a_scorer_that_crashes_on_a_case_proves_nothing(user, provider):
    user.change("score.py", "valid =", 'assert None not in result["doubled"]\nvalid =')
    provider.script(ENGINEER, costing(50, "n + n if n < 50 else None"))
    provider.script(FALSIFIER, envelope("survive", cases=["99"]))
    user.run()
    assert (user.fates, user.query("SELECT text FROM counterexamples")) == (["scorer_error"], [])


def test_a_candidate_too_large_to_judge_is_the_only_one_lost(user, provider):
    provider.endpoints[FALSIFIER] = [endpoint(context_length=20_000)]
    provider.script(ENGINEER, costing("50  # " + "x" * 60_000), costing(90))
    assert user.run(generations=2).json["best_score"] == 90
    assert user.fates == ["dropped", "promoted"]


def test_with_no_reviewer_nothing_is_promoted(user, provider):
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, Raw(404))
    result = user.run(generations=5)
    assert (result.code, result.json["status"], result.json["best_score"]) == (4, "failed_closed", 100)
    assert "reviewer chain failed" in result.json["error"]
    assert user.fates == ["unfinished"]


def test_three_dropped_candidates_in_a_row_stop_the_run(user, provider):
    provider.script(ENGINEER, "no", "no", envelope("abstain"), "no")
    assert user.run(generations=9).code == 4
    assert user.fates == ["dropped", "abstained", "dropped", "dropped", "dropped"]


def test_a_fallback_is_logged_and_reported(user, provider):
    user.routes.write_text(table_text(engineer=(ENGINEER, BACKUP)))
    provider.script(ENGINEER, Raw(404))
    provider.script(BACKUP, Says(costing(50)))
    result = user.run()
    folder = user.ledger / "runs" / result.json["run_id"]
    events = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    [failed] = [event for event in events if event["event"] == "attempt failed"]
    expected = {
        "run": result.json["run_id"],
        "role": "engineer",
        "link": f"openrouter:{ENGINEER}",
        "attempt": 1,
    }
    assert failed.items() >= expected.items()
    assert "HTTP 404" in result.err
    assert "HTTP 404" in (folder / "report.txt").read_text()
    assert (
        json.loads((folder / "report.json").read_text())["promotions"][0]["author"] == f"openrouter:{BACKUP}"
    )


def test_a_tasks_own_contract_is_the_system_prompt(user, provider):
    (user.task / "agents").mkdir()
    (user.task / "agents/engineer.md").write_text("---\nmode: write\n---\nBe terse.\n")
    provider.script(ENGINEER, envelope("abstain"))
    kept = user.ledger / "runs" / user.run().json["run_id"]
    assert provider.requests[0]["messages"][0] == {"role": "system", "content": "Be terse."}
    assert "Be terse." in (kept / "agents/engineer.md").read_text()
    assert (kept / "routes.toml").read_text() == user.routes.read_text()
    assert (kept / "task/score.py").read_text() == SCORER
