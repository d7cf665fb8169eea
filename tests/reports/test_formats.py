"""Every format of a report has the same figures, and keeps a model's words as text."""

import csv
import json
import re
from decimal import Decimal
from io import StringIO

import pytest
from markdown_it import MarkdownIt

from harness.ledger.scope import Scope
from harness.reports.render.html import CHART_SCRIPTS
from tests.reports.writing import FORMATS, public_text, report_text
from tests.support.campaign import FORMULA

pytestmark = pytest.mark.xdist_group("campaign")


def costs_in(text, output_format, grouping):
    """Read the cost of each row in a report's table of spending."""
    if output_format == "json":
        return [Decimal(row["cost_usd"]) for row in json.loads(text)["rows"]]
    if output_format == "csv":
        return [Decimal(row["cost_usd"]) for row in csv.DictReader(StringIO(text))]
    table = text.partition(f"Spend by {grouping}")[2].partition("Total")[0]
    rows = table.split("<tr>" if output_format == "html" else "\n")
    amounts = [re.search(r"\$([\d.]+)", row) for row in rows]
    return [Decimal(amount[1]) for amount in amounts if amount]


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("grouping", ["role", "model", "provider", "run", "day"])
def test_every_grouping_and_scope_adds_up_exactly_to_the_bill(campaign, output_format, grouping):
    def costs_of(scope):
        text = report_text(campaign.ledger, scope, output_format, grouping)
        costs = costs_in(text, output_format, grouping)
        assert costs == sorted(costs, reverse=True)
        return costs

    for scope in (Scope(), Scope(task=str(campaign.task)), Scope(since=1)):
        assert sum(costs_of(scope)) == campaign.bill
    assert sum(sum(costs_of(Scope(run_id=run_id))) for run_id in campaign.runs[:2]) == campaign.bill


@pytest.mark.parametrize("output_format", FORMATS)
def test_the_public_view_adds_up_exactly_to_the_bill(campaign, output_format):
    text = public_text(campaign.ledger, Scope(), output_format)
    assert sum(costs_in(text, output_format, "model")) == campaign.bill


@pytest.mark.parametrize("suffix", ["txt", "json", "csv", "md", "html"])
def test_each_file_of_a_rehearsal_says_what_it_is(campaign, suffix):
    file = campaign.ledger / f"runs/{campaign.runs[2]}/report.{suffix}"
    assert "rehearsal" in file.read_text().lower()


def first_report(campaign, output_format):
    return report_text(campaign.ledger, Scope(run_id=campaign.runs[0]), output_format, "model")


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_models_words_cannot_drive_a_terminal(campaign, output_format):
    assert not re.search("[\x1b\x9b]", first_report(campaign, output_format))


@pytest.mark.parametrize("output_format", ["html", "md"])
def test_a_models_words_never_become_markup(campaign, output_format):
    page = first_report(campaign, output_format)
    if output_format == "md":
        page = MarkdownIt("commonmark").enable("table").render(page)
    else:
        for script in CHART_SCRIPTS:
            page = page.replace(f"<script>{script.read_text()}</script>", "")
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search("<script|<img|<a ", page)


def test_a_models_name_never_becomes_a_formula(campaign):
    rows = csv.DictReader(StringIO(first_report(campaign, "csv")))
    assert f"'{FORMULA}" in [row["key"] for row in rows]
