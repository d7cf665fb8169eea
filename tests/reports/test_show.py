"""`harness show` opens a candidate or a call."""

from decimal import Decimal

import pytest

from tests.support.campaign import MARKER

pytestmark = pytest.mark.xdist_group("campaign")


@pytest.fixture(scope="module")
def candidate(campaign):
    return campaign.harness("show", f"{campaign.runs[0]}-1.1", "--json").json


def test_a_candidate_lists_its_calls_in_order(candidate):
    assert [call["role"] for call in candidate["calls"]] == ["engineer", "engineer", "falsifier", "reviewer"]


def test_a_candidate_costs_the_sum_of_its_calls(candidate):
    assert Decimal(candidate["cost_usd"]) == sum(Decimal(call["cost_usd"]) for call in candidate["calls"])


def test_a_candidate_groups_its_requests_into_calls(candidate):
    calls = [(step["role"], step["requests"]) for step in candidate["steps"]]
    assert calls == [("engineer", 2), ("falsifier", 1), ("reviewer", 1)]


def test_a_call_shows_its_prompt_replies_fault_and_basis(campaign, candidate):
    page = campaign.harness("show", candidate["calls"][0]["id"], "--full").out
    assert f"    # Goal\n\n    {MARKER} goal" in page
    assert "Reply\n    Not JSON." in page
    assert "Invalid JSON" in page
    assert "    decision: propose\n" in page
    assert "(billed)" in page


def test_a_request_can_be_seen_raw(campaign, candidate):
    assert '"content": "Not JSON.' in campaign.harness("show", candidate["calls"][0]["id"], "--raw").out


def test_a_number_too_large_to_be_an_id_is_refused(campaign):
    assert campaign.harness("show", "9" * 30).code == 2
