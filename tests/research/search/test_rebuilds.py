"""Idle cores build the leader again from its own output, and what that gains meets the judges."""

import asyncio
import json
import sqlite3
from contextlib import suppress
from decimal import Decimal

import pytest

from harness.research.evaluation.slots import Slots
from tests.research.search.output_task import lowering_by, proposes_build, write_output_task
from tests.research.search.value_task import report_headline
from tests.support.dispatch import table_text
from tests.support.formats import Tool, prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Says, endpoint, envelope
from tests.support.terminal import wait_until

ONE_AT_A_TIME = "max_concurrent = 2"
SAME_VENDOR = "acme/doubter"


def rows(terminal, query):
    """Like `terminal.query`, for a ledger that may not have been made yet."""
    with suppress(sqlite3.Error):
        return terminal.query(query) if terminal.ledger.exists() else []
    return []


def once_there_is(terminal, candidate, reply):
    """An engineer that thinks until the ledger has a candidate that meets this SQL condition."""

    def answer(_request):
        wait_until(lambda: rows(terminal, f"SELECT 1 FROM candidates WHERE {candidate}"))
        return reply

    return answer


def rebuilt_scores(terminal):
    results = rows(terminal, "SELECT result FROM steps WHERE name = 'rebuild' ORDER BY finished_at")
    return [json.loads(result)["score"] for (result,) in results]


def write_task_with_floor(terminal, build):
    """A task in which any value below 99 fails the case "floor"."""
    write_output_task(terminal, build, f'{ONE_AT_A_TIME}\ncases = "Any word."')
    is_too_low = "grep -q floor $HARNESS_CASES && [ $(cat $HARNESS_OUT/value) -lt 99 ]"
    terminal.change("score.sh", "echo", f"{is_too_low} && echo '{{\"valid\": false}}' || echo")


async def test_idle_work_takes_only_a_free_slot_and_gives_it_up_when_it_is_wanted():
    slots = Slots(untimed=1)
    has_begun = asyncio.Event()

    async def endless():
        has_begun.set()
        await asyncio.Event().wait()

    idle = asyncio.create_task(slots.run_if_idle(endless))
    await has_begun.wait()
    async with slots.hold():
        assert await slots.run_if_idle(endless) is None
    assert await idle is None
    assert await slots.run_if_idle(lambda: asyncio.sleep(0, "done")) == "done"


@pytest.mark.slow
def test_rebuilds_gain_with_no_proposer_and_neither_displace_paid_work_nor_pick_their_judge(
    terminal, provider
):
    write_output_task(terminal, lowering_by(1), ONE_AT_A_TIME)
    terminal.routes.write_text(table_text(falsifier=(SAME_VENDOR, FALSIFIER)))
    provider.script(SAME_VENDOR, envelope("survive", cases=[]))
    promoted = "role = 'rebuild' AND status = 'promoted'"
    provider.script(
        ENGINEER,
        once_there_is(terminal, promoted, proposes_build(lowering_by(1) + "# paid")),
        once_there_is(terminal, f"{promoted} AND parent_id LIKE '%-1.1'", ABSTAIN),
    )
    result = terminal.run("--no-sandbox", "--patience", 1, generations=5).json

    # Its first build gave 99, which a rebuild had passed by then.
    paid = terminal.query("SELECT status, score < 98 FROM candidates WHERE lane = 1")
    assert paid == [("promoted", 1), ("abstained", None)]
    assert result["stop_reason"] == "no gain in 1 generation"
    assert result["best_score"] == min(rebuilt_scores(terminal))

    # The user's own code has no vendor. The engineer's has, though a rebuild calls no engineer.
    assert "# paid" not in prompt_of(provider.sent_to(SAME_VENDOR)[0])
    assert all(
        "# paid" not in prompt_of(request).partition("diff from")[0]
        for request in provider.sent_to(SAME_VENDOR)
    )
    assert "# This is a rebuild" in prompt_of(provider.sent_to(FALSIFIER)[-1])

    totals = terminal.harness("report", result["run_id"], "--json").json["rebuilds"]
    assert totals["promoted"] == result["promoted"] - 1 == len(provider.sent_to(REVIEWER)) - 1
    assert totals["gain"] == 100 - result["best_score"] - 1
    assert totals["builds"] > totals["candidates"]
    assert f"{totals['builds']} builds on idle cores" in report_headline(terminal)

    provider.script(
        ENGINEER, once_there_is(terminal, f"role = 'rebuild' AND run_id != '{result['run_id']}'", ABSTAIN)
    )
    asked = len(provider.sent_to(SAME_VENDOR))
    assert terminal.run("--no-sandbox").json["promoted"] >= 1
    assert len(provider.sent_to(SAME_VENDOR)) == asked


@pytest.mark.slow
def test_gains_are_saved_up_once_judges_have_had_their_share_and_outlast_a_kill(terminal, provider, held):
    write_output_task(terminal, lowering_by(1), f"{ONE_AT_A_TIME}\ntarget = 88")
    provider.script(REVIEWER, Says(envelope("approve"), output_tokens=900))
    provider.script(FALSIFIER, Says(envelope("survive", cases=[]), output_tokens=900))
    process = terminal.start_run("--no-sandbox", budget=0.18)
    wait_until(lambda: len(rebuilt_scores(terminal)) >= 9)
    process.kill()
    process.communicate()

    provider.script(ENGINEER, once_there_is(terminal, "score = 88 AND status = 'promoted'", ABSTAIN))
    result = terminal.resume().json
    assert "meets the target of 88" in result["stop_reason"]
    assert rebuilt_scores(terminal) == list(range(99, 87, -1))
    assert len(provider.sent_to(REVIEWER)) == 2


@pytest.mark.slow
def test_rebuilds_stop_when_a_judge_refuses_what_they_made(terminal, provider):
    write_output_task(terminal, lowering_by(1), ONE_AT_A_TIME)
    provider.script(FALSIFIER, envelope("kill", cases=[]))
    provider.script(ENGINEER, once_there_is(terminal, "status = 'killed'", Says(ABSTAIN, delay=1.5)))
    assert terminal.run("--no-sandbox").json["best_score"] == 100
    assert sorted(terminal.fates) == ["abstained", "killed"]
    [(killed_at,)] = terminal.query("SELECT ended_at FROM candidates WHERE status = 'killed'")
    starts = "SELECT json_extract(result, '$.started_at') FROM steps WHERE name = 'rebuild'"
    assert max(terminal.query(starts))[0] < killed_at + 0.5


@pytest.mark.slow
def test_an_engineer_gets_no_more_turns_once_the_target_is_met(terminal, provider):
    write_output_task(terminal, lowering_by(1), f"{ONE_AT_A_TIME}\ntarget = 99")
    terminal.routes.write_text(table_text(limits="max_turns = 4"))
    provider.script_turns(
        ENGINEER, once_there_is(terminal, "status = 'promoted'", Tool("read", {"path": "."}))
    )
    assert terminal.run("--no-sandbox").json["status"] == "completed"
    assert sorted(terminal.fates) == ["promoted", "superseded"]
    assert len(provider.sent_to(ENGINEER)) == 1


@pytest.mark.slow
def test_several_cores_may_find_the_same_output_at_once(terminal, provider):
    write_output_task(terminal, lowering_by(1), "max_concurrent = 7\ntarget = 99")
    provider.script(ENGINEER, once_there_is(terminal, "role = 'rebuild'", ABSTAIN))
    result = terminal.run("--no-sandbox").json
    assert (result["status"], result["best_score"]) == ("completed", 99)
    assert len(provider.sent_to(REVIEWER)) == 1


@pytest.mark.slow
def test_a_rebuild_that_no_falsifier_is_independent_of_is_dropped_and_the_run_goes_on(terminal, provider):
    write_output_task(terminal, lowering_by(1), f"{ONE_AT_A_TIME}\nrebuild = false")
    provider.script(ENGINEER, proposes_build(lowering_by(2)))
    assert terminal.run("--no-sandbox").json["best_score"] == 98

    # The two vendors change places.
    terminal.change("task.toml", "rebuild = false", "")
    terminal.routes.write_text(table_text(engineer=("crux/builder",), falsifier=(SAME_VENDOR,)))
    provider.script(SAME_VENDOR, envelope("survive", cases=[]))
    provider.script("crux/builder", once_there_is(terminal, "role = 'rebuild' AND reached >= 4", ABSTAIN))
    result = terminal.run("--no-sandbox").json
    assert (result["status"], result["best_score"]) == ("completed", 98)
    status, detail = terminal.query("SELECT status, detail FROM candidates WHERE role = 'rebuild'")[0]
    assert (status, "no falsifier that works is independent" in detail) == ("dropped", True)
    assert not provider.sent_to(SAME_VENDOR)


@pytest.mark.slow
def test_a_rebuild_must_pass_the_cases_that_were_kept_while_it_gave_way(terminal, provider):
    write_task_with_floor(terminal, lowering_by(1))

    def attacks_on(text):
        return [request for request in provider.sent_to(FALSIFIER) if text in prompt_of(request)]

    def propose_once_a_rebuild_is_attacked(_request):
        wait_until(lambda: attacks_on("# This is a rebuild"))
        return proposes_build(lowering_by(1) + "# paid")

    def attack(request):
        if "# paid" not in prompt_of(request):
            wait_until(lambda: attacks_on("# paid"))
            return envelope("survive", cases=[])
        wait_until(lambda: provider.sent_to(REVIEWER))
        return Says(envelope("survive", cases=["floor"]), delay=1)

    provider.script(ENGINEER, propose_once_a_rebuild_is_attacked)
    provider.script(FALSIFIER, attack)
    assert terminal.run("--no-sandbox").json["best_score"] == 99
    assert terminal.query("SELECT status FROM candidates WHERE lane = 2 AND generation = 1") == [("killed",)]


@pytest.mark.slow
def test_rebuilds_do_not_go_on_from_an_output_that_was_revoked(terminal, provider):
    read_parent = "v=$(cat $HARNESS_PARENT/value || echo 101)"
    write_task_with_floor(terminal, f"{read_parent}; echo $((v > 98 ? v - 1 : v)) > $HARNESS_OUT/value")
    provider.script(FALSIFIER, envelope("survive", cases=[]), envelope("survive", cases=["floor"]))
    provider.script(
        ENGINEER,
        once_there_is(terminal, "status = 'promoted'", proposes_build("echo 50 > $HARNESS_OUT/value")),
        once_there_is(terminal, "role = 'rebuild' AND generation = 2", ABSTAIN),
    )
    assert terminal.run("--no-sandbox", generations=2).json["best_score"] == 99
    rebuilds = terminal.query("SELECT status, score FROM candidates WHERE role = 'rebuild' ORDER BY rowid")
    assert rebuilds == [("revoked", 98), ("promoted", 99)]


@pytest.mark.slow
def test_rebuilds_do_not_go_on_from_an_output_whose_costly_step_is_denied(terminal, provider):
    costly = '[costly.check]\ncommand = ["sh", "score.sh"]\nprice_usd = 0.01\napproval = true'
    write_output_task(terminal, lowering_by(1), f"{ONE_AT_A_TIME}\n{costly}")
    # The judges use up their share at once, so all later gains are saved up until the search ends.
    provider.script(REVIEWER, Says(envelope("approve"), surcharge=Decimal("0.02"), output_tokens=0))
    provider.endpoints[REVIEWER] = [endpoint(completion=Decimal("0.00003"))]
    provider.script(ENGINEER, once_there_is(terminal, "status = 'denied'", ABSTAIN))
    process = terminal.start_run("--no-sandbox", budget=0.2)
    [(request,)] = wait_until(lambda: rows(terminal, "SELECT id FROM approvals"))
    [(score,)] = terminal.query("SELECT score FROM candidates WHERE role = 'rebuild'")
    wait_until(lambda: min(rebuilt_scores(terminal)) < score)
    assert terminal.harness("deny", request).code == 0

    result = terminal.finish(process).json
    assert (result["status"], result["best_score"]) == ("completed", 100)
    assert sorted(terminal.fates) == ["abstained", "denied"]


@pytest.mark.slow
def test_a_rebuild_of_older_code_gives_its_output_to_the_leaders_code(terminal, provider):
    read_parent = "v=$(cat $HARNESS_PARENT/value || echo none)"
    build = f"{read_parent}; echo $([ $v = none ] && echo 100 || echo 50) > $HARNESS_OUT/value"
    write_output_task(terminal, build, ONE_AT_A_TIME)
    paid = "echo 90 > $HARNESS_OUT/value # paid"

    def propose_once_a_rebuild_is_attacked(_request):
        wait_until(lambda: provider.sent_to(SAME_VENDOR))
        return proposes_build(paid)

    def attack_once_both_are_there(_request):
        wait_until(lambda: provider.sent_to(FALSIFIER))
        return envelope("survive", cases=[])

    terminal.routes.write_text(table_text(falsifier=(SAME_VENDOR, FALSIFIER)))
    provider.script(SAME_VENDOR, attack_once_both_are_there)
    provider.script(ENGINEER, propose_once_a_rebuild_is_attacked)
    assert terminal.run("--no-sandbox").json["best_score"] == 50

    assert terminal.harness("export", "--to", "best").code == 0
    assert (terminal.home / "best/build.sh").read_text().strip() == paid
    assert (terminal.home / "best/output/value").read_text() == "50\n"
    rebuilds = terminal.query("SELECT status FROM candidates WHERE role = 'rebuild' ORDER BY rowid")
    assert rebuilds == [("superseded",), ("promoted",)]
    assert len(provider.sent_to(SAME_VENDOR)) == 1
