"""What a metered agent CLI is charged, and which of its answers are believed."""

from decimal import Decimal

import pytest

from tests.isolation.agents.helpers import delegate, failure_kinds, route_to_fake_cli
from tests.support.fake_cli import LINK, MODEL
from tests.support.provider import Says


def test_a_reply_with_no_usage_is_charged_its_whole_reservation(terminal, provider):
    provider.script(MODEL, Says("Hi.", reports=()))
    route_to_fake_cli(terminal, "finish(ask(), total_cost_usd=0)")
    assert Decimal(delegate(terminal).json["cost_usd"]) > provider.bill
    assert terminal.query("SELECT basis, cost_nanos = reserved_nanos FROM settlements, reservations") == [
        ("assumed", 1)
    ]


def test_a_side_call_is_priced_by_the_model_that_it_names(terminal, provider):
    provider.script("claude-haiku-4-5", "A title.")
    route_to_fake_cli(terminal, "ask('claude-haiku-4-5'); finish(ask(tools=[]))")
    assert delegate(terminal).json["model"] == MODEL
    costs = terminal.query(
        "SELECT model, cost_nanos FROM reservations JOIN settlements ON id = reservation_id"
    )
    assert sorted(costs, reverse=True) == [
        ("claude-haiku-4-5", 1000 + 100 * 5000),
        (MODEL, 1000 + 100 * 10_000),
    ]


@pytest.mark.parametrize(
    ("program", "kind", "cause"),
    [
        ("pass", "transient", "it gave no answer"),
        ("ask(); print('Done, honestly.')", "transient", "it gave no answer"),
        ("finish(ask()); sys.exit(1)", "transient", "exited with code 1"),
        ("finish('Made up.')", "unavailable", "no request through the gateway"),
        ("finish(ask('claude-haiku-4-5'))", "unavailable", "went over to claude-haiku-4-5"),
        ("ask('claude-haiku-4-5', tools=[]); finish(ask(tools=[]))", "unavailable", "went over to"),
        ("finish(ask('claude-unheard-of'))", "unavailable", "has no price"),
        ("ask(tools=[{'type': 'web_search_1'}])", "unavailable", "only in web mode"),
    ],
)
def test_a_call_that_did_not_succeed_goes_to_the_next_link(terminal, provider, program, kind, cause):
    provider.script("claude-haiku-4-5", "From an older model.")
    route_to_fake_cli(terminal, program, backup=True)
    result = delegate(terminal)
    assert result.json["text"] == "From the backup."
    assert result.json["fallback_used"] is True
    assert failure_kinds(terminal)[0] == kind
    assert cause in result.err


def test_a_refusal_goes_to_the_next_link_at_once(terminal, provider):
    provider.script(MODEL, Says("No.", finish="content_filter"))
    route_to_fake_cli(terminal, "finish(ask())", backup=True)
    assert delegate(terminal).json["text"] == "From the backup."
    assert failure_kinds(terminal) == ["refused"]


def test_a_routes_own_budget_ends_the_call_and_nothing_more_is_admitted(terminal, provider):
    program = "try: ask(thread={'previous_message_id': 'm'})\nexcept SystemExit: finish(ask())"
    route_to_fake_cli(terminal, program, "budget_usd = 0.5\nmax_output_tokens = 100", backup=True)
    result = delegate(terminal)
    assert result.code == 3
    assert "budget_usd" in result.err
    assert provider.requests == []


def test_one_that_goes_silent_is_ended_and_its_requests_are_charged(terminal, provider):
    route_to_fake_cli(
        terminal, "say(type='assistant', text=ask()); time.sleep(600)", "stall_seconds = 2", backup=True
    )
    assert "stalled" in delegate(terminal).err
    assert terminal.spent == provider.bill


def test_a_request_in_flight_at_the_deadline_is_charged_its_reservation(terminal, provider):
    provider.script(MODEL, Says("Late.", delay=600))
    route_to_fake_cli(
        terminal, "say(type='assistant'); finish(ask())", "timeout_seconds = 2\nstall_seconds = 1.5"
    )
    result = delegate(terminal)
    assert result.code == 4
    assert "stalled" not in result.err
    assert {basis for (basis,) in terminal.query("SELECT basis FROM settlements")} == {"assumed"}


def test_an_effort_that_it_did_not_pass_on_is_reported(terminal):
    route_to_fake_cli(terminal, "finish(ask())", inline_link=f'{{ link = "{LINK}", effort = "high" }}')
    assert "effort = high had no effect" in delegate(terminal).err
