"""The SQL views that the manual documents agree with the provider's bill."""

import pytest

pytestmark = pytest.mark.xdist_group("campaign")


@pytest.mark.parametrize("source", ["attempts WHERE book = 'real'", "daily_spend"])
def test_a_view_of_spending_adds_up_to_the_bill(campaign, source):
    [(nanos,)] = campaign.query(f"SELECT sum(cost_nanos) FROM {source}")
    assert nanos == campaign.bill * 10**9


def test_the_results_view_has_each_promotion(campaign):
    rows = campaign.query("SELECT score FROM results WHERE book = 'real' AND status = 'promoted'")
    assert [score for (score,) in rows] == [90, 80]
