"""What becomes of a candidate at each stage of the loop, through the real command."""

import pytest

from tests.research.search.programs import WRONG_ABOVE_50
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Raw, endpoint, envelope
from tests.support.terminal import PROGRAM, SCORER, SECRET, costing, never_repairing, proposes


def test_a_gain_is_promoted_after_both_judges_have_seen_what_they_need(terminal, provider):
    edit = {"path": "program.py", "old": "COST = 100", "new": "COST = 90"}
    quote = {"kind": "file", "ref": "program.py", "text": "COST = 100"}
    provider.script(ENGINEER, envelope("propose", why="A smaller cost.", evidence=[quote], edits=[edit]))
    provider.script(FALSIFIER, envelope("survive", why="Nothing breaks.", cases=["77"]))
    result = terminal.run()
    assert result.code == 0
    assert result.json["status"] == "completed"
    assert result.json["rehearsal"] is False
    assert result.json["budget_usd"] == "10"
    assert result.json["error"] is None
    assert result.json["baseline_score"] == 100
    assert result.json["best_score"] == 90
    assert result.json["candidates"] == 1
    assert result.json["promoted"] == 1
    assert result.json["spent_usd"] == f"{provider.bill.normalize():f}"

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
    assert prompt_of(provider.requests[2]).startswith(first.partition("\n# What is left")[0])
    for lesson in ("occurs nowhere", "not_better, score 101", "ZeroDivisionError"):
        assert lesson in last


def test_a_higher_score_wins_when_the_task_maximizes(terminal, provider):
    terminal.change("task.toml", "minimize", "maximize")
    provider.script(ENGINEER, costing(90), costing(110))
    assert terminal.run(generations=2).json["best_score"] == 110


@pytest.mark.parametrize("decision", ["kill", "survive"])
def test_a_counterexample_kills_and_joins_every_later_evaluation(terminal, provider, decision):
    provider.script(ENGINEER, never_repairing(*(costing(cost, WRONG_ABOVE_50) for cost in (50, 51, 52))))
    provider.script(FALSIFIER, envelope(decision, cases=["7", "not a number", "99"]))
    terminal.run(generations=2)
    terminal.run()
    assert terminal.fates == ["killed", "invalid", "invalid"]
    assert terminal.query("SELECT text FROM counterexamples") == [("99",)]
    assert provider.sent_to(REVIEWER) == []


@pytest.mark.parametrize(
    ("cases", "review", "status"),
    [
        ([], None, "killed"),
        (["not a number"], None, "killed"),
        (["99"], "approve", "promoted"),
        (["99"], "reject", "rejected"),
    ],
)
def test_a_kill_stands_unless_a_case_refutes_it(terminal, provider, cases, review, status):
    provider.script(ENGINEER, costing(50))
    provider.script(FALSIFIER, envelope("kill", cases=cases))
    provider.script(REVIEWER, envelope(review))
    assert terminal.run().json["best_score"] == (50 if status == "promoted" else 100)
    assert terminal.fates == [status]
    reviewer_prompts = [prompt_of(request) for request in provider.sent_to(REVIEWER)]
    assert len(reviewer_prompts) == (1 if review else 0)
    assert all("The candidate passed" in prompt for prompt in reviewer_prompts)


def test_a_gain_that_does_not_repeat_never_reaches_a_judge(terminal, provider):
    """Unconfined, the candidate can remember that it has run, and so be good only once."""
    once = "150 if os.path.exists({0!r}) else os.mkdir({0!r}) or 50".format(str(terminal.home / "ran"))
    provider.script(ENGINEER, costing(once))
    terminal.run("--no-sandbox")
    assert terminal.fates == ["unconfirmed"]
    assert provider.sent_to(FALSIFIER) == []
    assert "no sandbox" in terminal.harness("report").out


@pytest.mark.parametrize("runs", [[2], [1, 1]], ids=["in this run", "in an earlier run"])
def test_a_fault_that_the_parent_shares_brings_both_down(terminal, provider, runs):
    provider.script(ENGINEER, costing(90, WRONG_ABOVE_50), costing(80, WRONG_ABOVE_50))
    provider.script(FALSIFIER, envelope("survive"), envelope("survive", cases=["99"]))
    for generations in runs:
        result = terminal.run(generations=generations)
    assert result.json["best_score"] == 100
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
    provider.script(REVIEWER, Raw(401))
    result = terminal.run(generations=5)
    assert result.code == 4
    assert result.json["status"] == "failed_closed"
    assert result.json["best_score"] == 100
    assert "reviewer chain failed" in result.json["error"]
    assert terminal.fates == ["unfinished"]


def test_a_score_that_is_no_number_never_leads(terminal, provider):
    provider.script(ENGINEER, never_repairing(costing("float('nan')"), costing("-float('inf')")))
    assert terminal.run(generations=2).json["best_score"] == 100
    assert terminal.fates == ["invalid", "invalid"]
