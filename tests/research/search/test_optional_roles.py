"""The six optional roles, and a user's own."""

from decimal import Decimal

import pytest

from tests.support.dispatch import table_text
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, Raw, envelope
from tests.support.terminal import PROGRAM, TASK, costing, proposes

pytestmark = pytest.mark.slow

COSTLY_STEP = """[costly.gpu]\ncommand = ["echo", '{"valid": true, "score": 1}']\nprice_usd = 1\n"""


def add_roles(terminal, provider, every=1, **replies):
    """Route each named role to a model that gives its reply, and write its contract if it has none."""
    agents = terminal.task / "agents"
    agents.mkdir(exist_ok=True)
    for role, reply in replies.items():
        provider.script(f"acme/{role}", reply)
        if not (agents / f"{role}.md").exists():
            (agents / f"{role}.md").write_text(f"---\nevery: {every}\n---\nYou are the {role}.")
    routes = "".join(f'[routes.{role}]\nchain = ["openrouter:acme/{role}"]\n' for role in replies)
    terminal.routes.write_text(table_text(extra=routes))


def prompts(provider, model=ENGINEER):
    return [prompt_of(request) for request in provider.sent_to(model)]


def tunes(**changed):
    """Return a tuner's answer with one knob, some of whose fields may be `changed`."""
    knob = {"path": "program.py", "old": "COST = 80", "value": "80", "low": 40, "high": 90}
    return envelope("tune", knobs=[knob | changed])


def test_one_run_uses_all_nine_and_its_report_shows_what_each_cost_and_did(terminal, provider):
    (terminal.task / "task.toml").write_text(TASK + COSTLY_STEP)
    source = [{"kind": "source", "ref": "A paper", "text": "It says so."}]
    (terminal.task / "agents").mkdir()
    (terminal.task / "agents/tuner.md").write_text("---\nevery: 5\n---\nYou are the tuner.")
    provider.script(ENGINEER, costing(101, "2 * n"), costing(80), ABSTAIN)
    add_roles(
        terminal,
        provider,
        every=2,
        scout=envelope("advise", advice=["Shift left."], evidence=source),
        analyst=envelope("advise", advice=["It is all in COST."]),
        dissector=envelope("direct", lessons=["Less is more."], directions=["Go north."]),
        combinator=costing("90 + 0"),
        tuner=tunes(),
        operator=envelope("request"),
    )
    assert terminal.run("--no-sandbox", generations=5).json["best_score"] == 40
    for advice in (
        "Shift left.",
        "Source, unchecked: A paper",
        "It is all in COST.",
        "Less is more.",
        "Go north.",
    ):
        assert advice in prompts(provider)[0]
    assert "+    return 2 * n" in prompts(provider, "acme/combinator")[0]
    assert "+COST = 40" in prompts(provider, FALSIFIER)[-1]
    roles = {row["role"]: row for row in terminal.harness("report", "--json").json["roles"]}
    assert roles.pop("costly")["cost_usd"] == "2"
    assert len(roles) == 9
    assert sum(Decimal(row["cost_usd"]) for row in roles.values()) == provider.bill
    assert roles["tuner"]["decisions"] == {"tune": 1}
    assert roles["tuner"]["promoted"] == 1
    assert roles["scout"]["advised"] == 5
    assert "1 tune; made 1 candidate, 1 promoted" in terminal.harness("report").out


def test_each_lane_has_its_own_direction_and_lessons_outlast_the_run(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    add_roles(
        terminal,
        provider,
        dissector=envelope("direct", lessons=["Less is more."], directions=["North.", "South."]),
    )
    terminal.run("--no-sandbox", width=2)
    south, north = sorted(prompts(provider), key=lambda prompt: "North." in prompt)
    assert "North." in north
    assert "South." not in north
    assert "South." in south
    assert "North." not in south
    provider.script("acme/dissector", ABSTAIN)
    terminal.run("--no-sandbox")
    assert "Less is more." in prompts(provider, "acme/dissector")[1]
    assert "Less is more." in prompts(provider)[2]


@pytest.mark.parametrize(
    ("decision", "status", "requests"), [("request", "awaiting_approval", 1), ("skip", "denied", 0)]
)
def test_the_operator_decides_whether_a_request_is_filed(terminal, provider, decision, status, requests):
    (terminal.task / "task.toml").write_text(TASK + COSTLY_STEP + "approval = true")
    provider.script(ENGINEER, costing(50))
    add_roles(terminal, provider, operator=envelope(decision, why="Half the cost."))
    terminal.run("--no-sandbox")
    assert terminal.fates == [status]
    assert len(terminal.query("SELECT 1 FROM approvals WHERE reason LIKE '%Half the cost.'")) == requests


def test_a_knob_that_is_not_there_is_sent_back_and_nothing_is_swept(terminal, provider):
    provider.script(ENGINEER, costing(80))
    add_roles(terminal, provider, tuner=tunes(value="81"))
    terminal.run("--no-sandbox", generations=2)
    assert terminal.fates == ["promoted", "bad_edit"]
    assert len(prompts(provider, "acme/tuner")) == 2


def test_a_user_adds_roles_with_a_file_and_a_route_and_their_work_is_judged(terminal, provider):
    (terminal.task / "agents").mkdir()
    for role, decision in (("historian", "advise"), ("golfer", "propose")):
        (terminal.task / f"agents/{role}.md").write_text(
            f"---\ndecisions: [{decision}, abstain]\n---\nBe brief."
        )
    provider.script(ENGINEER, ABSTAIN)
    provider.script(FALSIFIER, envelope("kill"))
    add_roles(
        terminal,
        provider,
        historian=envelope("advise", advice=["Tried in 1970."]),
        golfer=proposes(PROGRAM.replace("100", "1")),
    )
    terminal.run("--no-sandbox", generations=2)
    assert terminal.query("SELECT role, status FROM candidates WHERE lane") == [
        ("engineer", "abstained"),
        ("golfer", "killed"),
    ]
    assert "Tried in 1970." in prompts(provider)[0]


@pytest.mark.parametrize("reply", ["Not JSON.", Raw(404)])
def test_an_adviser_that_fails_does_so_on_the_record(terminal, provider, reply):
    provider.script(ENGINEER, ABSTAIN)
    add_roles(terminal, provider, analyst=reply)
    assert terminal.run("--no-sandbox").code == 0
    assert terminal.query("SELECT DISTINCT role FROM failures") == [("analyst",)]


def test_any_proposer_must_leave_the_falsifier_independent(terminal):
    terminal.routes.write_text(table_text(extra='[routes.tuner]\nchain = ["openrouter:crux/small"]'))
    assert "with the tuner's openrouter:crux/small" in terminal.run().json["error"]


def test_a_specialist_cannot_take_the_name_of_rebuilds(terminal, provider):
    add_roles(terminal, provider, rebuild=ABSTAIN)
    (terminal.task / "agents/rebuild.md").write_text("---\ndecisions: [propose, abstain]\n---\nBe brief.")
    assert "routes.rebuild: that name is kept" in terminal.run().json["error"]


def test_advice_stays_in_force_through_a_resume(terminal, provider):
    provider.script(ENGINEER, ABSTAIN, ABSTAIN, Raw(401), ABSTAIN)
    add_roles(terminal, provider, analyst=ABSTAIN)
    provider.script("acme/analyst", envelope("advise", advice=["It is all in COST."]), ABSTAIN)
    assert terminal.run("--no-sandbox", generations=4).code == 4
    assert terminal.resume().code == 0
    assert "It is all in COST." in prompts(provider)[-1]
    assert len(prompts(provider, "acme/analyst")) == 4


def test_a_role_with_no_route_is_pointed_out(terminal, provider):
    add_roles(terminal, provider, historian=ABSTAIN)
    assert "has no decisions" in terminal.run(budget=0).err
    terminal.routes.write_text(table_text())
    assert "no [routes.historian]" in terminal.run(budget=0).err
