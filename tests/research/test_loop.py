"""What becomes of a candidate, through the real command."""

import json
import threading

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import (
    ABSTAIN,
    BACKUP,
    ENGINEER,
    FALSIFIER,
    REVIEWER,
    Raw,
    Says,
    endpoint,
    envelope,
)
from tests.support.terminal import PROGRAM, SCORER, SECRET, costing, never_repairing, proposes, wait_until

WRONG_ABOVE_50 = "n + n if n < 50 else 0"


def test_a_gain_is_promoted_after_both_judges_have_seen_what_they_need(terminal, provider):
    edit = {"path": "program.py", "old": "COST = 100", "new": "COST = 90"}
    quote = {"kind": "file", "ref": "program.py", "text": "COST = 100"}
    provider.script(ENGINEER, envelope("propose", why="A smaller cost.", evidence=[quote], edits=[edit]))
    provider.script(FALSIFIER, envelope("survive", why="Nothing breaks.", cases=["77"]))
    result = terminal.run()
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
    assert (terminal.task / "program.py").read_text() == PROGRAM
    steps = {
        name.removeprefix("lane/1/generation/1/") for (name,) in terminal.query("SELECT name FROM steps")
    }
    assert steps >= {"choice", "engineer", "evaluate", "falsifier", "reviewer"}


def test_only_a_valid_gain_costs_a_judge_and_failures_reach_the_next_brief(terminal, provider):
    missing = envelope("propose", edits=[{"path": "program.py", "old": "absent", "new": ""}])
    replies = [envelope("abstain"), missing, costing(1, "n"), costing(101), proposes("1/0"), costing("100.0")]
    provider.script(ENGINEER, never_repairing(*replies))
    assert terminal.run(generations=6).json["best_score"] == 100
    assert terminal.fates == ["abstained", "bad_edit", "invalid", "not_better", "invalid", "not_better"]
    assert provider.requests == provider.sent_to(ENGINEER)
    first = prompt_of(provider.requests[0])
    last = prompt_of(provider.requests[-1])
    assert prompt_of(provider.requests[2]).startswith(first.partition("\n# Your lane's slant")[0])
    for lesson in ("occurs nowhere", "not_better, score 101", "ZeroDivisionError"):
        assert lesson in last


def test_maximizing(terminal, provider):
    terminal.change("task.toml", "minimize", "maximize")
    provider.script(ENGINEER, costing(90), costing(110))
    assert terminal.run(generations=2).json["best_score"] == 110


@pytest.mark.parametrize("decision", ["kill", "survive"])
def test_a_counterexample_kills_and_joins_every_later_evaluation(terminal, provider, decision):
    provider.script(ENGINEER, *(costing(cost, WRONG_ABOVE_50) for cost in (50, 51, 52)))
    provider.script(FALSIFIER, envelope(decision, cases=["7", "not a number", "99"]))
    terminal.run(generations=2)
    terminal.run()
    assert terminal.fates == ["killed", "invalid", "invalid"]
    assert terminal.query("SELECT text FROM counterexamples") == [("99",)]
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
def test_a_kill_stands_unless_a_case_refutes_it(terminal, provider, cases, review, fate):
    provider.script(ENGINEER, costing(50))
    provider.script(FALSIFIER, envelope("kill", cases=cases))
    provider.script(REVIEWER, envelope(review))
    assert terminal.run().json["best_score"] == (50 if fate == "promoted" else 100)
    assert terminal.fates == [fate]
    assert ["The candidate passed" in prompt_of(r) for r in provider.sent_to(REVIEWER)] == [True] * bool(
        review
    )


def test_a_gain_that_does_not_repeat_never_reaches_a_judge(terminal, provider):
    """Unconfined, the candidate can remember that it has run, and so be good only once."""
    once = "150 if os.path.exists({0!r}) else os.mkdir({0!r}) or 50".format(str(terminal.home / "ran"))
    provider.script(ENGINEER, costing(once))
    terminal.run("--no-sandbox")
    assert terminal.fates == ["unconfirmed"]
    assert provider.sent_to(FALSIFIER) == []
    assert "no sandbox" in terminal.harness("report").out


def test_a_slow_lane_holds_up_no_other_and_cannot_undo_their_gains(terminal, provider):
    def slow(_):
        wait_until(lambda: len(provider.sent_to(ENGINEER)) >= 3)
        return costing(90)

    provider.script(ENGINEER, slow, costing(80), envelope("abstain"))
    assert terminal.run(generations=2, width=2).json["best_score"] == 80
    assert sorted(terminal.fates) == ["abstained", "abstained", "promoted", "superseded"]


def test_a_promotion_is_revoked_when_another_lanes_counterexample_breaks_it(terminal, provider):
    arrived = threading.Event()

    def finds_it_late(_):
        arrived.set()
        wait_until(lambda: "promoted" in terminal.fates)
        return envelope("kill", cases=["99"])

    provider.script(
        ENGINEER, costing(70, WRONG_ABOVE_50), lambda _: arrived.wait() and costing(60, WRONG_ABOVE_50)
    )
    provider.script(FALSIFIER, finds_it_late, envelope("survive"))
    result = terminal.run(width=2).json
    assert result["best_score"] == 100
    assert result["promoted"] == 0
    assert sorted(terminal.fates) == ["killed", "revoked"]


def test_a_case_found_during_review_still_stops_the_promotion(terminal, provider):
    reviewing = threading.Event()

    def approves_late(_):
        reviewing.set()
        wait_until(lambda: "killed" in terminal.fates)
        return envelope("approve")

    provider.script(
        ENGINEER, costing(70, WRONG_ABOVE_50), lambda _: reviewing.wait() and costing(60, WRONG_ABOVE_50)
    )
    provider.script(FALSIFIER, envelope("survive"), envelope("kill", cases=["99"]))
    provider.script(REVIEWER, approves_late)
    assert terminal.run(width=2).json["best_score"] == 100
    assert terminal.fates == ["killed", "killed"]


def test_the_next_run_starts_from_the_best_until_the_user_changes_the_program(terminal, provider):
    provider.script(ENGINEER, costing(90), envelope("abstain"))
    assert [terminal.run().json["baseline_score"] for _ in range(2)] == [100, 90]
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


@pytest.mark.parametrize("runs", [[2], [1, 1]], ids=["in this run", "in an earlier run"])
def test_a_fault_that_the_parent_shares_brings_both_down(terminal, provider, runs):
    provider.script(ENGINEER, costing(90, WRONG_ABOVE_50), costing(80, WRONG_ABOVE_50))
    provider.script(FALSIFIER, envelope("survive"), envelope("survive", cases=["99"]))
    assert [terminal.run(generations=count).json["best_score"] for count in runs][-1] == 100
    assert terminal.fates[-2:] == ["revoked", "killed"]
    terminal.harness("export", "--to", "best")
    assert (terminal.home / "best/program.py").read_text() == PROGRAM


def test_a_scorer_that_crashes_on_a_case_proves_nothing(terminal, provider):
    terminal.change("score.py", "valid =", 'assert None not in result["doubled"]\nvalid =')
    provider.script(ENGINEER, costing(50, "n + n if n < 50 else None"))
    provider.script(FALSIFIER, envelope("survive", cases=["99"]))
    terminal.run()
    assert terminal.fates == ["scorer_error"]
    assert terminal.query("SELECT text FROM counterexamples") == []


def test_a_candidate_too_large_to_judge_is_the_only_one_lost(terminal, provider):
    provider.endpoints[FALSIFIER] = [endpoint(context_length=20_000)]
    provider.script(ENGINEER, costing("50  # " + "x" * 60_000), costing(90))
    assert terminal.run(generations=2).json["best_score"] == 90
    assert terminal.fates == ["dropped", "promoted"]


def test_with_no_reviewer_nothing_is_promoted(terminal, provider):
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, Raw(404))
    result = terminal.run(generations=5)
    assert result.code == 4
    assert result.json["status"] == "failed_closed"
    assert result.json["best_score"] == 100
    assert "reviewer chain failed" in result.json["error"]
    assert terminal.fates == ["unfinished"]


def test_three_dropped_candidates_in_a_row_stop_the_run(terminal, provider):
    provider.script(ENGINEER, "no", "no", envelope("abstain"), "no")
    assert terminal.run(generations=9).code == 4
    assert terminal.fates == ["dropped", "abstained", "dropped", "dropped", "dropped"]


def test_a_fallback_is_logged_and_reported(terminal, provider):
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP)))
    provider.script(ENGINEER, Raw(404))
    provider.script(BACKUP, Says(costing(50)))
    result = terminal.run()
    folder = terminal.ledger / "runs" / result.json["run_id"]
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


def test_a_tasks_own_contract_is_the_system_prompt(terminal, provider):
    (terminal.task / "agents").mkdir()
    (terminal.task / "agents/engineer.md").write_text("---\nmode: write\n---\nBe terse.\n")
    provider.script(ENGINEER, envelope("abstain"))
    kept = terminal.ledger / "runs" / terminal.run().json["run_id"]
    assert provider.requests[0]["messages"][0] == {"role": "system", "content": "Be terse."}
    assert "Be terse." in (kept / "agents/engineer.md").read_text()
    assert (kept / "routes.toml").read_text() == terminal.routes.read_text()
    assert (kept / "task/score.py").read_text() == SCORER


def test_a_reply_that_plans_a_thousand_things_widens_nothing(terminal, provider):
    provider.script("acme/dissector", envelope("direct", directions=[f"Try {n}." for n in range(1000)]))
    provider.script(ENGINEER, ABSTAIN)
    terminal.routes.write_text(table_text(extra='[routes.dissector]\nchain = ["openrouter:acme/dissector"]'))
    assert terminal.run(width=2).json["candidates"] == 2
    assert len(provider.sent_to(ENGINEER)) == 2
    assert len(provider.requests) == 4
    assert terminal.spent == provider.bill
    assert "give at most 16" in terminal.query("SELECT detail FROM failures")[0][0]


def test_a_score_that_is_no_number_never_leads(terminal, provider):
    provider.script(ENGINEER, costing("float('nan')"), costing("-float('inf')"))
    assert terminal.run(generations=2).json["best_score"] == 100
    assert terminal.fates == ["invalid", "invalid"]
