"""The six optional roles, and a user's own."""

from decimal import Decimal

import pytest

from tests.desk import table_text
from tests.provider import ABSTAIN, ENGINEER, FALSIFIER, Raw, envelope
from tests.user import PROGRAM, TASK, costing, proposes
from tests.wires import prompt_of

BENCH = """[costly.gpu]\ncommand = ["echo", '{"valid": true, "score": 1}']\nprice_usd = 1\n"""


def staff(user, provider, every=1, **replies):
    (agents := user.task / "agents").mkdir(exist_ok=True)
    for role, reply in replies.items():
        provider.script(f"acme/{role}", reply)
        if not (agents / f"{role}.md").exists():
            (agents / f"{role}.md").write_text(f"---\nevery: {every}\n---\nYou are the {role}.")
    user.routes.write_text(
        table_text(extra="".join(f'[routes.{r}]\nchain = ["openrouter:acme/{r}"]\n' for r in replies))
    )


def prompts(provider, model=ENGINEER):
    return [prompt_of(request) for request in provider.sent_to(model)]


def tunes(**changed):
    return envelope(
        "tune",
        knobs=[{"path": "program.py", "old": "COST = 80", "value": "80", "low": 40, "high": 90} | changed],
    )


def test_one_run_uses_all_nine_and_its_report_shows_what_each_cost_and_did(user, provider):
    (user.task / "task.toml").write_text(TASK + BENCH)
    source = [{"kind": "source", "ref": "A paper", "text": "It says so."}]
    (user.task / "agents").mkdir()
    (user.task / "agents/tuner.md").write_text("---\nevery: 5\n---\nYou are the tuner.")
    provider.script(ENGINEER, costing(101, "2 * n"), costing(80), ABSTAIN)
    staff(
        user,
        provider,
        every=2,
        scout=envelope("advise", advice=["Shift left."], evidence=source),
        analyst=envelope("advise", advice=["It is all in COST."]),
        dissector=envelope("direct", lessons=["Less is more."], directions=["Go north."]),
        combinator=costing("90 + 0"),
        tuner=tunes(),
        operator=envelope("request"),
    )
    assert user.run("--no-sandbox", generations=5).json["best_score"] == 40
    for heard in (
        "Shift left.",
        "Source, unchecked: A paper",
        "It is all in COST.",
        "Less is more.",
        "Go north.",
    ):
        assert heard in prompts(provider)[0]
    assert "+    return 2 * n" in prompts(provider, "acme/combinator")[0]
    assert "+COST = 40" in prompts(provider, FALSIFIER)[-1]
    roles = {row["role"]: row for row in user.harness("report", "--json").json["roles"]}
    assert roles.pop("costly")["cost_usd"] == "2"
    assert (len(roles), sum(Decimal(row["cost_usd"]) for row in roles.values())) == (9, provider.bill)
    assert (roles["tuner"]["decisions"], roles["tuner"]["promoted"], roles["scout"]["advised"]) == (
        {"tune": 1},
        1,
        5,
    )
    assert "1 tune; made 1 candidate, 1 promoted" in user.harness("report").out


def test_each_lane_has_its_own_direction_and_lessons_outlast_the_run(user, provider):
    provider.script(ENGINEER, ABSTAIN)
    staff(
        user,
        provider,
        dissector=envelope("direct", lessons=["Less is more."], directions=["North.", "South."]),
    )
    user.run("--no-sandbox", width=2)
    assert sorted(("North." in text, "South." in text) for text in prompts(provider)) == [
        (False, True),
        (True, False),
    ]
    provider.script("acme/dissector", ABSTAIN)
    user.run("--no-sandbox")
    assert "Less is more." in prompts(provider, "acme/dissector")[1]
    assert "Less is more." in prompts(provider)[2]


@pytest.mark.parametrize("decision", ["request", "skip"])
def test_the_operator_decides_whether_a_request_is_filed(user, provider, decision):
    (user.task / "task.toml").write_text(TASK + BENCH + "approval = true")
    provider.script(ENGINEER, costing(50))
    staff(user, provider, operator=envelope(decision, why="Half the cost."))
    user.run("--no-sandbox")
    assert user.fates == ["awaiting_approval" if decision == "request" else "denied"]
    assert len(user.query("SELECT 1 FROM approvals WHERE reason LIKE '%Half the cost.'")) == (
        decision == "request"
    )


def test_a_knob_that_is_not_there_is_sent_back_and_nothing_is_swept(user, provider):
    provider.script(ENGINEER, costing(80))
    staff(user, provider, tuner=tunes(value="81"))
    user.run("--no-sandbox", generations=2)
    assert (user.fates, len(prompts(provider, "acme/tuner"))) == (["promoted", "bad_edit"], 2)


def test_a_user_adds_roles_with_a_file_and_a_route_and_their_work_is_judged(user, provider):
    (user.task / "agents").mkdir()
    for role, decision in (("historian", "advise"), ("golfer", "propose")):
        (user.task / f"agents/{role}.md").write_text(f"---\ndecisions: [{decision}, abstain]\n---\nBe brief.")
    provider.script(ENGINEER, ABSTAIN)
    provider.script(FALSIFIER, envelope("kill"))
    staff(
        user,
        provider,
        historian=envelope("advise", advice=["Tried in 1970."]),
        golfer=proposes(PROGRAM.replace("100", "1")),
    )
    user.run("--no-sandbox", generations=2)
    assert user.query("SELECT role, status FROM candidates WHERE lane") == [
        ("engineer", "abstained"),
        ("golfer", "killed"),
    ]
    assert "Tried in 1970." in prompts(provider)[0]


@pytest.mark.parametrize(("reply", "code"), [("Not JSON.", 0), (Raw(404), 4)])
def test_an_adviser_that_fails_does_so_on_the_record(user, provider, reply, code):
    provider.script(ENGINEER, ABSTAIN)
    staff(user, provider, analyst=reply)
    assert user.run("--no-sandbox").code == code
    assert user.query("SELECT DISTINCT role FROM failures") == [("analyst",)]


def test_any_proposer_must_leave_the_falsifier_independent(user):
    user.routes.write_text(table_text(extra='[routes.tuner]\nchain = ["openrouter:crux/small"]'))
    assert "with the tuner's openrouter:crux/small" in user.run().json["error"]


def test_advice_stays_in_force_through_a_resume(user, provider):
    provider.script(ENGINEER, ABSTAIN, ABSTAIN, Raw(404), ABSTAIN)
    staff(user, provider, analyst=ABSTAIN)
    provider.script("acme/analyst", envelope("advise", advice=["It is all in COST."]), ABSTAIN)
    assert (user.run("--no-sandbox", generations=4).code, user.resume().code) == (4, 0)
    assert ("It is all in COST." in prompts(provider)[-1], len(prompts(provider, "acme/analyst"))) == (
        True,
        4,
    )


def test_a_role_with_no_route_is_pointed_out(user, provider):
    staff(user, provider, historian=ABSTAIN)
    assert "has no decisions" in user.run(budget=0).err
    user.routes.write_text(table_text())
    assert "no [routes.historian]" in user.run(budget=0).err
