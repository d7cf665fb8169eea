"""What the report of a campaign, a period or a run says."""

import json
from decimal import Decimal

import pytest

from harness.ledger.scope import Scope
from tests.reports.writing import report_text
from tests.support.provider import BACKUP

pytestmark = pytest.mark.xdist_group("campaign")


@pytest.fixture(scope="module")
def report(campaign):
    return campaign.harness("report", "--task", campaign.task, "--json").json


def test_a_campaign_has_its_first_score_and_its_best(report):
    [task] = report["tasks"]
    assert task["baseline_score"] == 100
    assert task["best_score"] == 80


def test_the_funnel_counts_each_milestone(report):
    assert list(report["funnel"].values()) == [4, 3, 2, 2, 2, 2]


def test_lost_money_is_listed_by_cause(report):
    malformed, error = report["lost"]
    assert malformed["cause"] == "malformed"
    assert malformed["cost_usd"] != "0"
    assert error["cause"] == "error"
    assert error["cost_usd"] == "0"


def test_a_fallback_is_listed_with_its_cause(report):
    [fallback] = report["fallbacks"]
    assert fallback["to_link"] == f"openrouter:{BACKUP}"
    assert fallback["latest"].startswith("HTTP 404")


def test_a_model_has_its_cost_per_promotion(report):
    [backup] = [row for row in report["models"] if BACKUP in row["link"]]
    assert backup["promoted"] == 1
    assert backup["usd_per_promotion"] == backup["cost_usd"]


def test_a_promotion_has_its_diff_verdicts_and_measurements(report):
    first, second = report["promotions"]
    assert "-COST = 90" in second["diff"]
    assert [envelope["decision"] for envelope in first["envelopes"]] == ["propose", "survive", "approve"]
    assert {measurement["score"] for measurement in first["measurements"]} == {90}


def test_only_a_quotation_counts_as_checked(report):
    quotation, source = report["promotions"][0]["envelopes"][0]["evidence"]
    assert quotation["checked"] is True
    assert source["checked"] is False


def test_rehearsals_are_shown_apart(report):
    assert Decimal(report["rehearsals"]["spent_usd"]) > 0


@pytest.mark.parametrize("key", ["rows", "funnel", "promotions"])
def test_a_period_covers_only_what_happened_in_it(campaign, key):
    second_run = campaign.runs[1]
    [(started_at,)] = campaign.query(f"SELECT started_at FROM runs WHERE id = '{second_run}'")
    period = json.loads(report_text(campaign.ledger, Scope(since=started_at), "json"))
    run = json.loads(report_text(campaign.ledger, Scope(run_id=second_run), "json"))
    assert period[key] == run[key]


def test_a_period_in_the_future_has_spent_nothing(campaign):
    assert campaign.harness("report", "--since", "2999-01-01", "--json").json["spent_usd"] == "0"


def test_an_ambiguous_date_is_refused_with_an_example(campaign):
    assert "such as 12h" in campaign.harness("report", "--since", "01/02/2026").err


def test_an_unknown_run_is_refused(campaign):
    assert campaign.harness("report", "nothing").code == 2


@pytest.mark.parametrize(
    "fact", ["failed closed", "90 -> 80", "of a $10.00 cap", "every link of the engineer", "harness resume"]
)
def test_a_run_that_failed_leaves_a_report_with_the_main_facts_first(campaign, fact):
    text = (campaign.ledger / f"runs/{campaign.runs[1]}/report.txt").read_text()
    headline, _, _ = text.partition("Spend by")
    assert fact in headline
