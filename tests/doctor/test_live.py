"""`harness doctor --live`."""

import re
import signal
from decimal import Decimal

import pytest

from harness.paths import SHIPPED
from harness.routing.table import load_table
from tests.support.dispatch import priced, table_text, vendors_at
from tests.support.fake_cli import LINK, MODEL, install, log_in
from tests.support.formats import Tool, tool_results
from tests.support.provider import (
    ABSTAIN,
    BACKUP,
    ENGINEER,
    FALSIFIER,
    KEY,
    REVIEWER,
    HeldReply,
    Raw,
    Says,
    endpoint,
    envelope,
    finish,
)

pytestmark = pytest.mark.slow

DEAR = [endpoint(completion=Decimal("0.001"))]


@pytest.fixture(autouse=True)
def engineers_abstain(provider):
    provider.script(ENGINEER, ABSTAIN)
    provider.script(BACKUP, ABSTAIN)


def live(terminal, *extra):
    return terminal.harness("doctor", "--routes", terminal.routes, "--live", "--json", *extra)


def row(result, role, model):
    [found] = [
        each
        for each in result.json["live"]["results"]
        if each["role"] == role and each["link"].endswith(model)
    ]
    return found


def verdicts(result):
    return {check["name"]: check["status"] for check in result.json["checks"] if check["section"] == "live"}


def test_each_link_answers_and_the_ledger_has_the_bill(terminal, provider):
    result = live(terminal)
    engineer = row(result, "engineer", ENGINEER)
    assert result.code == 0
    assert verdicts(result) == {"engineer": "ok", "falsifier": "ok", "reviewer": "ok"}
    assert engineer["status"] == "answered"
    assert engineer["model"] == ENGINEER
    assert sum(Decimal(each["cost_usd"]) for each in result.json["live"]["results"]) == provider.bill
    assert Decimal(result.json["live"]["spent_usd"]) == provider.bill
    assert terminal.spent == provider.bill
    assert "Live check of" in terminal.harness("report").out
    assert KEY not in result.out + result.err


def test_the_request_is_a_runs_own_but_for_its_brief_and_its_limit(terminal, provider):
    link = f'{{ link = "openrouter:{ENGINEER}", effort = "high", pin = "main" }}'
    terminal.routes.write_text(table_text(engineer=(link,), limits="max_output_tokens = 30000"))
    live(terminal)
    terminal.run()
    small, real = provider.sent_to(ENGINEER)[:2]
    differing = {name for name in small | real if small.get(name) != real.get(name)}
    assert differing - {"session_id", "prompt_cache_key"} == {"messages", "max_tokens"}
    assert small["messages"][0] == real["messages"][0]
    assert small["max_tokens"] == 1100


def test_the_cap_is_stated_first_and_links_are_tried_at_once(terminal, provider):
    held = {ENGINEER: HeldReply(), REVIEWER: HeldReply(envelope("approve"))}
    for model, reply in held.items():
        provider.script(model, reply)
    process = terminal.start("doctor", "--routes", terminal.routes, "--live")
    assert "spends at most $0.15" in process.stderr.readline()
    assert all(reply.arrived.wait(50) for reply in held.values())
    for reply in held.values():
        reply.release.set()
    printed = terminal.finish(process).out
    assert "spent of a $0.15 cap" in printed
    assert re.search(r"Live requests\n  In all: \d+ answered\n", printed)


def test_the_same_link_with_the_same_schema_and_settings_is_tried_once(terminal, provider):
    terminal.routes.write_text(table_text(extra=f'[routes.combinator]\nchain = ["openrouter:{ENGINEER}"]'))
    combinator = row(live(terminal), "combinator", ENGINEER)
    assert len(provider.sent_to(ENGINEER)) == 1
    assert combinator["same_as"] == "engineer"
    assert combinator["cost_usd"] is None


def test_a_link_that_takes_tools_is_sent_a_tools_result(terminal, provider):
    read = Tool("read", {"path": "."})
    provider.script_turns(ENGINEER, read, finish("abstain"))
    provider.script_turns(FALSIFIER, read)
    provider.script_turns(BACKUP, read, Raw(400))
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP)))
    result = live(terminal)
    found = {
        each["link"].partition(":")[2]: (each["tools"], each["status"])
        for each in result.json["live"]["results"]
    }
    details = {
        check["name"]: check["detail"] for check in result.json["checks"] if check["section"] != "live"
    }
    assert found == {
        ENGINEER: (True, "answered"),
        BACKUP: (True, "failed"),
        FALSIFIER: (True, "accepted"),
        REVIEWER: (False, "answered"),
    }
    assert [len(tool_results(request)) for request in provider.sent_to(ENGINEER)] == [0, 1]
    assert Decimal(result.json["live"]["spent_usd"]) == provider.bill
    assert details[f"openrouter:{ENGINEER}"].endswith("takes tools")
    assert details[f"openrouter:{REVIEWER}"].endswith("as openrouter does not list tools for it")
    assert "up to 30 turns with read, edit, run, evaluate" in details["engineer"]
    assert "a single reply, as that link takes no tools" in details["reviewer"]


def test_a_truncated_reply_shows_only_that_the_request_was_accepted(terminal, provider):
    provider.script(REVIEWER, Says("", finish="length"))
    result = live(terminal)
    assert result.code == 0
    assert row(result, "reviewer", REVIEWER)["status"] == "accepted"


@pytest.mark.parametrize(
    ("reply", "fix"),
    [
        (Raw(400), "correct or remove the link"),
        (Raw(402), "OPENROUTER_API_KEY and its credit"),
        (Raw(503), "try again in a few minutes"),
        ("Looks good to me.", "name another model"),
    ],
)
def test_a_needed_role_with_no_working_link_fails_closed_with_a_fix(terminal, provider, reply, fix):
    provider.script(REVIEWER, reply)
    result = live(terminal)
    assert result.code == 4
    assert result.json["healthy"] is False
    assert fix in row(result, "reviewer", REVIEWER)["fix"]


@pytest.mark.parametrize("fault", [Raw(503), "Looks good to me."])
def test_a_fault_that_a_run_would_get_past_has_a_second_attempt(terminal, provider, fault):
    provider.script(REVIEWER, fault, envelope("approve"))
    reviewer = row(live(terminal), "reviewer", REVIEWER)
    assert reviewer["status"] == "answered"
    assert "second attempt" in reviewer["detail"]


def test_an_upstream_that_refuses_is_left_out_of_the_second_attempt(terminal, provider):
    refusal = {"error": {"message": "Provider returned error", "metadata": {"provider_name": "Picky"}}}
    provider.endpoints[REVIEWER] = [endpoint("picky", provider_name="Picky"), endpoint("main")]
    provider.script(REVIEWER, Raw(400, refusal), envelope("approve"))
    assert row(live(terminal), "reviewer", REVIEWER)["status"] == "answered"
    first, second = provider.sent_to(REVIEWER)
    assert first["provider"] != second["provider"]


def test_a_failed_link_is_no_problem_if_a_run_can_do_without_it(terminal, provider):
    provider.script(ENGINEER, Raw(400))
    analyst = f'[routes.analyst]\nchain = ["openrouter:{ENGINEER}"]'
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP), extra=analyst))
    result = live(terminal)
    assert result.code == 0
    assert verdicts(result)["analyst"] == "warning"
    assert row(result, "engineer", ENGINEER)["status"] == "failed"


def test_a_falsifier_that_shares_the_engineers_vendor_does_not_count(terminal, provider):
    provider.script("acme/sibling", envelope("survive", cases=[]))
    provider.script(FALSIFIER, Raw(400))
    terminal.routes.write_text(table_text(falsifier=(FALSIFIER, "acme/sibling")))
    result = live(terminal)
    assert result.code == 4
    assert verdicts(result)["falsifier"] == "problem"


def test_a_link_that_cannot_fit_is_not_tried_and_the_others_are(terminal, provider):
    provider.endpoints[ENGINEER] = DEAR
    result = live(terminal)
    assert result.code == 3
    assert provider.sent_to(ENGINEER) == []
    assert row(result, "engineer", ENGINEER)["status"] == "not_tried"
    assert row(result, "engineer", ENGINEER)["fix"] == "raise --budget"
    assert verdicts(result) == {"engineer": "problem", "falsifier": "ok", "reviewer": "ok"}
    assert live(terminal, "--budget", 2).code == 0


def test_requests_take_turns_under_a_cap_that_holds_one_reservation(terminal, provider):
    assert live(terminal, "--budget", "0.03").code == 0


def test_a_standing_cap_is_obeyed(terminal, provider):
    assert terminal.harness("budget", "set", "0.01").code == 0
    result = live(terminal, "--budget", 5)
    assert provider.requests == []
    assert "standing cap" in row(result, "engineer", ENGINEER)["detail"]


def test_an_unknown_cost_is_shown_as_assumed(terminal, provider):
    provider.script(REVIEWER, Says(envelope("approve"), reports=()))
    reviewer = row(live(terminal), "reviewer", REVIEWER)
    assert Decimal(reviewer["assumed_usd"]) > 0


def test_a_metered_agent_is_tried_only_if_the_cap_has_room_for_it(terminal, provider):
    install(terminal, "finish(ask(tools=[]))")
    provider.script(MODEL, ABSTAIN)
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(table_text(engineer=(ENGINEER, LINK), extra=priced(LINK)))
    assert row(live(terminal), "engineer", MODEL)["status"] == "not_tried"
    assert row(live(terminal, "--budget", 1), "engineer", MODEL)["status"] == "answered"


def test_a_subscription_is_shown_apart_and_its_allowance_is_spared(terminal):
    install(terminal, f"finish({ABSTAIN!r})")
    log_in(terminal)
    extra = f'[providers.claude]\nunmetered = true\n[routes.cheap]\nchain = ["{LINK}"]'
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=extra))
    result = live(terminal)
    engineer, cheap = result.json["live"]["unmetered"]
    assert "unmetered calls" in result.err
    assert engineer["status"] == "answered"
    assert engineer["cost_usd"] is None
    assert cheap["status"] == "not_tried"


def test_an_interrupt_lets_the_requests_in_flight_finish_and_sends_no_more(terminal, provider):
    provider.script(ENGINEER, held := HeldReply())
    process = terminal.start("doctor", "--routes", terminal.routes, "--live", "--json", "--budget", "0.03")
    assert held.arrived.wait(50)
    process.send_signal(signal.SIGTERM)
    assert any("finishing the calls" in line for line in process.stderr)
    held.release.set()
    result = terminal.finish(process)
    assert result.code == 130
    assert row(result, "reviewer", REVIEWER)["status"] == "not_tried"
    assert terminal.spent == provider.bill


def test_with_no_key_nothing_is_sent_and_no_ledger_is_made(terminal):
    del terminal.environment["OPENROUTER_API_KEY"]
    result = live(terminal)
    assert result.code == 2
    assert result.json["live"]["results"] == []
    assert not terminal.ledger.exists()


def test_a_budget_without_live_is_refused(terminal):
    result = terminal.harness("doctor", "--budget", 1)
    assert result.code == 2
    assert "--live" in result.err


def test_the_default_table_passes_on_an_openrouter_key_alone_and_makes_no_image(terminal, provider):
    for route in load_table(SHIPPED / "routes/default.toml", {}).routes.values():
        for link in route.chain:
            provider.script(link.model, Says("", finish="length"))
    price = {"billable": "output_image", "unit": "image", "cost_usd": 0.04}
    image_model = "bytedance-seed/seedream-4.5"
    provider.pages[f"/images/models/{image_model}/endpoints"] = Raw(
        200, {"endpoints": [{"pricing": [price]}]}
    )
    result = terminal.harness("doctor", "--live", "--json")
    assert result.code == 0
    assert list(verdicts(result).values()) == ["ok"] * 10
    assert row(result, "image", image_model)["status"] == "not_tried"
