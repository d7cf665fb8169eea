"""Classifying the message with which an agent CLI fails."""

import pytest

from harness.adapters.clis.base import CliOutput
from harness.adapters.clis.claude import Claude
from harness.adapters.clis.failures import classify_failure, limit_reset_time


@pytest.mark.parametrize(
    ("message", "kind", "may_pass"),
    [
        ("Server is temporarily limiting requests (not your usage limit)", "transient", True),
        ("Individual quota reached. Resets in 2h39m52s.", "unavailable", True),
        ("Your AI credits balance is too low to continue.", "unavailable", True),
        ("Credit balance is too low", "unavailable", True),
        ("You hit your spend cap", "unavailable", True),
        ("You're out of usage credits.", "unavailable", True),
        ("unexpected status 402 Payment Required", "account", True),
        ("Please log out and sign in again.", "account", False),
        ("API Error: this request, which appears to violate our Usage Policy", "refused", False),
        ("This content was flagged for possible cybersecurity risk.", "refused", False),
    ],
)
def test_a_reached_limit_a_lost_login_and_a_refusal_are_told_apart(message, kind, may_pass):
    error = classify_failure(CliOutput(), message)
    assert error.kind == kind
    assert error.may_pass is may_pass


def test_a_reached_limit_says_how_long_to_wait():
    error = classify_failure(CliOutput(), "You've hit your usage limit. Try again in 2h 30m.")
    assert error.retry_after == pytest.approx(9000, abs=60)


@pytest.mark.parametrize(("on_extra_usage", "must_wait"), [(True, False), (False, True)])
def test_a_subscription_at_its_limit_waits_unless_it_is_served_as_extra_usage(on_extra_usage, must_wait):
    limit = {"status": "rejected", "resetsAt": 2**32, "isUsingOverage": on_extra_usage}
    events = [{"type": "rate_limit_event", "rate_limit_info": limit}, {"type": "result", "is_error": True}]
    reset_time = limit_reset_time(Claude().read_output(events), "Overloaded")
    assert bool(reset_time) is must_wait
