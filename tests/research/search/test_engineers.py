"""A run with several engineers: who gets its dollars, and what happens when one cannot work."""

import json
import re
import threading
from decimal import Decimal

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, Raw, Says, endpoint, envelope
from tests.support.terminal import costing, one_better

pytestmark = pytest.mark.slow

QUICK = "bolt/quick"


def with_second(terminal, link=f"openrouter:{QUICK}", extra="", **table):
    route = f'[routes.quick]\nrole = "engineer"\nmax_turns = 1\nmax_output_tokens = 900\nchain = ["{link}"]\n'
    terminal.routes.write_text(table_text(extra=route + extra, **table))


def run(terminal, *extra, **limits):
    return terminal.run("--no-sandbox", *extra, **limits)


def candidates(terminal):
    return terminal.query("SELECT role, status FROM candidates WHERE lane ORDER BY rowid")


def reasons(terminal):
    rows = terminal.query("SELECT result FROM steps WHERE kind = 'assignment' ORDER BY rowid")
    return [json.loads(result)["why_chosen"] for (result,) in rows]


def test_dollars_go_to_the_engineer_who_gains_across_a_resume_and_the_report_says_so(terminal, provider):
    with_second(terminal)
    (terminal.task / "agents").mkdir()
    (terminal.task / "agents/engineer.md").write_text("---\n---\nThe task's own contract.\n")
    provider.script(ENGINEER, Says(ABSTAIN, output_tokens=500))
    provider.script(QUICK, one_better)
    survive = envelope("survive", cases=[])
    provider.script(FALSIFIER, survive, survive, survive, Raw(401), survive)
    assert run(terminal, generations=8).code == 4
    assert terminal.resume().code == 0

    assert candidates(terminal) == [("engineer", "abstained"), *[("quick", "promoted")] * 7]
    assert "The task's own contract." in prompt_of(provider.sent_to(QUICK)[0])
    assert {request["max_tokens"] for request in provider.sent_to(QUICK)} == {900}
    assert reasons(terminal)[:2] == ["it has no result yet"] * 2
    # The first choice after the resume knows of all four gains, each of about 1%, less what has faded.
    assert re.search(r"engineer 0 for \$0.00\d+, 0 in flight; quick 0.03\d+ for", reasons(terminal)[5])

    report = terminal.harness("report", "--format", "json").json
    first, second = report["engineers"]
    costs = {row["key"]: row["cost_usd"] for row in report["rows"]}
    assert first == {
        "name": "engineer",
        "candidates": 1,
        "promoted": 0,
        "cost_usd": costs["engineer"],
        "cost_with_judges_usd": costs["engineer"],
        "has_unmetered_calls": False,
        "has_unmetered_judges": False,
        "gain_share": 0,
    }
    assert (second["candidates"], second["promoted"], second["gain_share"]) == (7, 7, 1)
    assert second["cost_usd"] == costs["quick"]
    assert Decimal(second["cost_with_judges_usd"]) == provider.bill - Decimal(costs["engineer"])
    for page in ("table", "md", "html"):
        text = terminal.harness("report", "--format", page).out
        assert re.search(r"(?s)Engineers.*Share of gain.*quick.*100\.0%", text)


@pytest.mark.parametrize("fault", [Raw(503), Raw(404), "Not JSON."], ids=["away", "gone", "invalid"])
def test_an_engineer_that_fails_rests_for_longer_each_time_and_the_other_goes_on(terminal, provider, fault):
    with_second(terminal)
    provider.script(ENGINEER, fault)
    provider.script(QUICK, Says(ABSTAIN, output_tokens=900))
    result = run(terminal, generations=5)
    assert result.code == 0
    failed, answered = ("engineer", "passed_over"), ("quick", "abstained")
    assert candidates(terminal) == [failed, answered, failed, answered, answered]
    assert "an engineer gave no answer, so it rests while the others go on role=engineer" in result.err
    assert terminal.query("SELECT * FROM waits") == []


def test_with_one_gone_and_the_other_away_the_run_waits_for_that_one(terminal, provider):
    with_second(terminal)
    provider.script(ENGINEER, *[Raw(503)] * 4, ABSTAIN)
    provider.script(QUICK, Raw(404))
    assert run(terminal, generations=3).code == 0
    assert candidates(terminal)[-1] == ("engineer", "abstained")
    assert terminal.query("SELECT role, outcome FROM waits") == [("engineer", "recovered")]


def test_a_run_fails_closed_when_no_engineer_gives_a_valid_answer(terminal, provider):
    with_second(terminal)
    provider.script(ENGINEER, "Not JSON.")
    provider.script(QUICK, "Nor this.")
    result = run(terminal, generations=20)
    assert result.code == 4
    assert terminal.fates == ["passed_over"] * 2 + ["dropped"] * 3


def test_an_engineer_that_is_not_set_up_is_left_out_by_a_run_and_by_doctor(terminal, provider):
    no_key = f'[providers.far]\napi = "openrouter"\nbase_url = "{provider.url}"\napi_key_env = "FAR_KEY"\n'
    with_second(terminal, engineer=("far:acme/builder",), extra=no_key)
    provider.script(QUICK, ABSTAIN)
    result = run(terminal, generations=2)
    assert candidates(terminal) == [("quick", "abstained")] * 2
    assert "a role is left out, as none of its links is set up role=engineer" in result.err
    doctor = terminal.harness("doctor", "--routes", terminal.routes, "--live", "--json")
    routes = {check["name"]: check for check in doctor.json["checks"] if check["section"] == "route"}
    assert routes["engineer"]["status"] == "warning"
    assert routes["quick"]["detail"].endswith("a single reply, as max_turns is 1")
    assert doctor.code == 0


def test_the_cheap_engineer_goes_on_when_the_other_no_longer_fits_the_money(terminal, provider):
    with_second(terminal)
    provider.endpoints[ENGINEER] = [endpoint(completion=Decimal("0.001"))]
    provider.script(QUICK, ABSTAIN)
    result = run(terminal, generations=2, budget="0.5")
    assert result.code == 0
    assert candidates(terminal) == [("quick", "abstained")] * 2
    assert reasons(terminal) == ["the money left is too little for the engineer"] * 2
    assert result.err.count("an engineer is left out") == 1


def test_each_engineer_is_judged_by_another_vendor_or_else_left_out(terminal, provider):
    with_second(terminal, "openrouter:crux/kin", falsifier=(FALSIFIER, BACKUP))
    provider.script(ENGINEER, costing(90))
    provider.script("crux/kin", costing(80))
    provider.script(BACKUP, envelope("survive", cases=[]))
    assert run(terminal, generations=2).json["best_score"] == 80
    judges = terminal.query("SELECT model FROM reservations WHERE role = 'falsifier' ORDER BY id")
    assert judges == [(FALSIFIER,), (BACKUP,)]

    del provider.endpoints[BACKUP]
    result = run(terminal, generations=2)
    assert [role for role, _ in candidates(terminal)[2:]] == ["engineer"] * 2
    assert "no link of the falsifier that works is independent of it" in result.err


def test_the_first_lanes_get_unlike_approaches_and_the_first_engineer_the_rewrites(terminal, provider):
    with_second(terminal)
    all_asked = threading.Barrier(4)

    def abstain_together(_):
        all_asked.wait(60)
        return ABSTAIN

    provider.script(ENGINEER, abstain_together)
    provider.script(QUICK, abstain_together)
    run(terminal, generations=1, width=4)
    assert len({prompt_of(request).partition("slant")[2] for request in provider.requests}) == 4
    for model, is_rewrite in ((ENGINEER, True), (QUICK, False)):
        assert ["a rewrite" in prompt_of(request) for request in provider.sent_to(model)] == [is_rewrite] * 2


def test_cheap_abstentions_do_not_hurry_an_adviser_but_bring_in_the_other_engineer(terminal, provider):
    with_second(terminal, extra='[routes.analyst]\nchain = ["openrouter:acme/analyst"]\n')
    provider.script("acme/analyst", envelope("advise", advice=["Spend less."]))
    provider.endpoints[ENGINEER] = [endpoint(completion=Decimal("0.001"))]
    provider.script(ENGINEER, Says(ABSTAIN, surcharge=Decimal("0.1")))
    provider.script(QUICK, ABSTAIN)
    run(terminal, generations=7)
    assert [role for role, _ in candidates(terminal)] == ["engineer", *["quick"] * 5, "engineer"]
    assert reasons(terminal)[-1].startswith("a plateau")
    assert len(provider.sent_to("acme/analyst")) == 1
