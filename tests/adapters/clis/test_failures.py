"""Classifying the message with which an agent CLI fails."""

import pytest

from harness.adapters.clis.base import CliOutput
from harness.adapters.clis.claude import Claude
from harness.adapters.clis.failures import classify_failure, limit_reset_time


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Server is temporarily limiting requests (not your usage limit)", "transient"),
        ("Individual quota reached. Resets in 2h39m52s.", "unavailable"),
        ("Your AI credits balance is too low to continue.", "unavailable"),
        ("You hit your spend cap", "unavailable"),
        ("You're out of usage credits.", "unavailable"),
        ("Please log out and sign in again.", "account"),
    ],
)
def test_a_reached_limit_a_transient_error_and_a_lost_login_are_told_apart(message, kind):
    assert classify_failure(CliOutput(), message).kind == kind


@pytest.mark.parametrize(("on_extra_usage", "must_wait"), [(True, False), (False, True)])
def test_a_subscription_at_its_limit_waits_unless_it_is_served_as_extra_usage(on_extra_usage, must_wait):
    limit = {"status": "rejected", "resetsAt": 2**32, "isUsingOverage": on_extra_usage}
    events = [{"type": "rate_limit_event", "rate_limit_info": limit}, {"type": "result", "is_error": True}]
    reset_time = limit_reset_time(Claude().read_output(events), "Overloaded")
    assert bool(reset_time) is must_wait
