"""Lanes that work at once, and the rules that stop them."""

import threading

from tests.research.search.programs import WRONG_ABOVE_50
from tests.support.dispatch import table_text
from tests.support.provider import (
    ABSTAIN,
    ENGINEER,
    FALSIFIER,
    REVIEWER,
    envelope,
)
from tests.support.terminal import costing, wait_until


def reply_after(event, reply):
    """Script a model to give `reply` only once `event` is set."""

    def answer(_request):
        event.wait()
        return reply

    return answer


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

    provider.script(ENGINEER, costing(70, WRONG_ABOVE_50), reply_after(arrived, costing(60, WRONG_ABOVE_50)))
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
        ENGINEER, costing(70, WRONG_ABOVE_50), reply_after(reviewing, costing(60, WRONG_ABOVE_50))
    )
    provider.script(FALSIFIER, envelope("survive"), envelope("kill", cases=["99"]))
    provider.script(REVIEWER, approves_late)
    assert terminal.run(width=2).json["best_score"] == 100
    assert terminal.fates == ["killed", "killed"]


def test_three_dropped_candidates_in_a_row_stop_the_run(terminal, provider):
    provider.script(ENGINEER, "no", "no", envelope("abstain"), "no")
    assert terminal.run(generations=9).code == 4
    assert terminal.fates == ["dropped", "abstained", "dropped", "dropped", "dropped"]


def test_a_reply_that_plans_a_thousand_things_widens_nothing(terminal, provider):
    provider.script("acme/dissector", envelope("direct", directions=[f"Try {n}." for n in range(1000)]))
    provider.script(ENGINEER, ABSTAIN)
    terminal.routes.write_text(table_text(extra='[routes.dissector]\nchain = ["openrouter:acme/dissector"]'))
    assert terminal.run(width=2).json["candidates"] == 2
    assert len(provider.sent_to(ENGINEER)) == 2
    assert len(provider.requests) == 4
    assert terminal.spent == provider.bill
    assert "give at most 16" in terminal.query("SELECT detail FROM failures")[0][0]
