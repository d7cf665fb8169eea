"""What an agent CLI's last words mean for its link."""

import pytest

from harness.adapters.clis.base import CliOutput
from harness.adapters.clis.claude import Claude
from harness.adapters.clis.faults import fault_of, rest_until


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Server is temporarily limiting requests (not your usage limit)", "transient"),
        ("Individual quota reached. Resets in 2h39m52s.", "unavailable"),
        ("Your AI credits balance is too low to continue.", "unavailable"),
        ("You hit your spend cap", "unavailable"),
        ("You're out of usage credits.", "unavailable"),
        ("Please log out and sign in again.", "account"),
    ],
)
def test_a_spent_plan_is_told_from_a_passing_fault_and_a_lost_login(words, kind):
    assert fault_of(CliOutput(), words).kind == kind


@pytest.mark.parametrize("on_extra_usage", [True, False])
def test_a_plan_that_is_spent_but_still_served_is_not_rested(on_extra_usage):
    limit = {"status": "rejected", "resetsAt": 2**32, "isUsingOverage": on_extra_usage}
    events = [{"type": "rate_limit_event", "rate_limit_info": limit}, {"type": "result", "is_error": True}]
    assert (rest_until(Claude().read(events), "Overloaded") is None) == on_extra_usage
