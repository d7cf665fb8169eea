"""A search that gains nothing: how it changes method, and which rule stops it."""

import json
from decimal import Decimal
from itertools import count

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, Raw, Says, endpoint, envelope
from tests.support.terminal import PROGRAM, costing, proposes

pytestmark = pytest.mark.slow

# Each reply costs a little over a cent. After the first it is a duplicate, which is not even measured.
NO_GAIN = Says(costing(200), output_tokens=1000)
STALLED = "The search has stalled"


def run(terminal, *extra, budget=10, generations=1000):
    return terminal.run("--no-sandbox", *extra, budget=budget, generations=generations)


def assignments(terminal):
    rows = terminal.query("SELECT result FROM steps WHERE kind = 'assignment' ORDER BY rowid")
    return [json.loads(result) for (result,) in rows]


def test_gains_that_come_once_in_60_proposals_are_found_under_default_flags(terminal, provider):
    proposals = count(1)

    def engineer(_):
        number = next(proposals)
        is_gain = number in (60, 120)
        return Says(costing(100 - number // 60), output_tokens=1000) if is_gain else NO_GAIN

    provider.script(ENGINEER, engineer)
    arguments = ("--routes", terminal.routes, "--budget", 4, "--no-sandbox", "--json")
    result = terminal.harness("run", terminal.task, *arguments)
    assert result.code == 0
    assert result.json["best_score"] == 98
    assert result.json["stop_reason"].endswith("a third of its budget of $4.00")
    assert result.json["stop_reason"] in terminal.harness("report").out


def test_a_third_of_the_budget_is_not_enough_without_ten_generations(terminal, provider):
    provider.script(ENGINEER, NO_GAIN)
    assert run(terminal, budget="0.2").json["candidates"] == 10


def test_the_money_since_the_last_gain_is_counted_across_a_resume(terminal, provider):
    provider.script(ENGINEER, *[NO_GAIN] * 5, costing(90), *[NO_GAIN] * 12, Raw(401), NO_GAIN)
    assert run(terminal, budget="0.6").code == 4
    assert terminal.resume().code == 0
    [(nanos,)] = terminal.query(
        """SELECT sum(cost_nanos) FROM attempts
           WHERE reserved_at > (SELECT ended_at FROM candidates WHERE status = 'promoted')"""
    )
    assert Decimal("0.2") <= Decimal(nanos) / 10**9 < Decimal("0.215")


def test_a_stalled_search_moves_through_its_methods_and_says_so(terminal, provider):
    terminal.routes.write_text(table_text(extra='[routes.combinator]\nchain = ["openrouter:acme/merger"]'))
    contract = terminal.task / "agents/combinator.md"
    contract.parent.mkdir()
    contract.write_text("---\nmode: write\nevery: 100\n---\nMerge them.\n")
    provider.script("acme/merger", envelope("abstain"))
    rewritten = proposes(PROGRAM.replace("100", "95") + "# a\n# b\n# c\n")
    provider.script(ENGINEER, rewritten, costing(90), NO_GAIN)
    result = run(terminal, generations=11)
    stalled = assignments(terminal)[7:]
    run_id = result.json["run_id"]
    assert [each["method"] for each in stalled] == ["bolder", "runner_up", "bolder", None]
    assert stalled[1]["parent_id"] == f"{run_id}-1.1"
    told = [STALLED in prompt_of(request) for request in provider.sent_to(ENGINEER)]
    assert told == [False] * 7 + [True] * 3 + [False]
    assert "building on a runner-up" in result.err


def test_a_stall_gives_a_turn_to_a_specialist_that_is_not_due(terminal, provider):
    terminal.routes.write_text(table_text(extra='[routes.tuner]\nchain = ["openrouter:acme/tuner"]'))
    contract = terminal.task / "agents/tuner.md"
    contract.parent.mkdir()
    contract.write_text("---\nmode: write\nevery: 100\n---\nTune it.\n")
    provider.script("acme/tuner", envelope("abstain"))
    provider.script(ENGINEER, ABSTAIN)
    run(terminal, generations=8)
    assert [each["role"] for each in assignments(terminal)] == ["engineer"] * 7 + ["tuner"]


def test_a_run_stops_when_every_method_keeps_abstaining(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    assert run(terminal).json["stop_reason"] == "every method keeps abstaining: 20 candidates in a row"


def test_a_patience_that_is_given_changes_no_method(terminal, provider):
    provider.script(ENGINEER, NO_GAIN)
    assert run(terminal, "--patience", 10).json["stop_reason"] == "no gain in 10 generations"
    assert {each["method"] for each in assignments(terminal)} == {None}


def test_a_run_that_falls_to_a_free_link_does_not_go_on_for_ever(terminal, provider):
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP)))
    provider.endpoints[BACKUP] = [endpoint(prompt=Decimal(0), completion=Decimal(0))]
    provider.script(ENGINEER, NO_GAIN, NO_GAIN, NO_GAIN, Raw(404))
    message = {"content": json.dumps(costing(200))}
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "cost": 0}
    provider.script(BACKUP, Raw(200, {"model": BACKUP, "choices": [{"message": message}], "usage": usage}))
    assert run(terminal).json["stop_reason"] == "no gain in 13 generations"


def test_ticks_without_a_gain_share_a_third_of_the_schedules_total(terminal, provider):
    provider.script(ENGINEER, NO_GAIN)
    flags = ("--no-sandbox", "--generations", 1000, "--give-up-after", 2)
    assert terminal.harness(*terminal.schedule("run", *flags, budget="0.9", every="0.01s")).code == 0
    assert Decimal("0.3") <= provider.bill < Decimal("0.33")
