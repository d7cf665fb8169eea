"""The one report, in every format; harness show; the public view and the dashboard."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from io import StringIO

import httpx
import pytest
from markdown_it import MarkdownIt

from harness.ledger.reader import reading
from harness.ledger.scope import Scope
from harness.reports.formats import write_public, write_report
from harness.reports.report import Report
from tests.support.campaign import FORMULA, MARKER, dashboard
from tests.support.provider import BACKUP, ENGINEER

pytestmark = pytest.mark.xdist_group("campaign")
FORMATS = ("table", "json", "csv", "md", "html")


def written(campaign, scope, by, form, public=False):
    with reading(campaign.ledger) as reader:
        if public:
            write_public(reader, scope, by, form, text := StringIO())
        else:
            write_report(Report(reader, scope, by), form, text := StringIO())
    return text.getvalue()


def costs_in(text, form, by):
    if form in ("json", "csv"):
        rows = json.loads(text)["rows"] if form == "json" else csv.DictReader(StringIO(text))
        return [Decimal(row["cost_usd"]) for row in rows]
    table = text.partition(f"Spend by {by}")[2].partition("Total")[0]
    rows = table.split("<tr>" if form == "html" else "\n")
    return [Decimal(found[1]) for row in rows if (found := re.search(r"\$([\d.]+)", row))]


@pytest.mark.parametrize("form", FORMATS)
def test_every_grouping_and_scope_adds_up_exactly_to_the_bill(campaign, form):
    for by in ("role", "model", "provider", "run", "day"):
        for scopes in (
            [Scope()],
            [Scope(task=str(campaign.task))],
            [Scope(since=1)],
            map(Scope, campaign.runs[:2]),
        ):
            found = [costs_in(written(campaign, scope, by, form), form, by) for scope in scopes]
            assert sum(map(sum, found)) == campaign.bill
            assert found[0] == sorted(found[0], reverse=True)
    assert (
        sum(costs_in(written(campaign, Scope(), "model", form, public=True), form, "model")) == campaign.bill
    )


def test_a_campaign_has_its_scores_losses_fallbacks_funnel_and_evidence(campaign):
    report = campaign.harness("report", "--task", campaign.task, "--json").json
    assert [report["tasks"][0][key] for key in ("baseline_score", "best_score")] == [100, 80]
    assert list(report["funnel"].values()) == [4, 3, 2, 2, 2, 2]
    assert [(row["cause"], row["cost_usd"] != "0") for row in report["lost"]] == [
        ("malformed", True),
        ("error", False),
    ]
    [fallback] = report["fallbacks"]
    assert fallback["to_link"] == f"openrouter:{BACKUP}"
    assert fallback["latest"][:8] == "HTTP 404"
    backup = next(row for row in report["models"] if BACKUP in row["link"])
    assert backup["promoted"] == 1
    assert backup["usd_per_promotion"] == backup["cost_usd"]
    first, second = report["promotions"]
    assert "-COST = 90" in second["diff"]
    assert [envelope["decision"] for envelope in first["envelopes"]] == ["propose", "survive", "approve"]
    assert [item["checked"] for item in first["envelopes"][0]["evidence"]] == [True, False]
    assert {measured["score"] for measured in first["measurements"]} == {90}
    assert Decimal(report["rehearsals"]["spent_usd"]) > 0


def test_a_period_covers_only_what_happened_in_it(campaign):
    [(second_began,)] = campaign.query(f"SELECT started_at FROM runs WHERE id = '{campaign.runs[1]}'")
    period, run = (
        json.loads(written(campaign, s, "role", "json"))
        for s in (Scope(since=second_began), Scope(campaign.runs[1]))
    )
    assert [period[key] for key in ("rows", "funnel", "promotions")] == [
        run[key] for key in ("rows", "funnel", "promotions")
    ]
    assert campaign.harness("report", "--since", "2999-01-01", "--json").json["spent_usd"] == "0"
    assert "such as 12h" in campaign.harness("report", "--since", "01/02/2026").err


def test_a_run_that_failed_leaves_every_format_and_a_rehearsal_says_what_it_is(campaign):
    for suffix in ("txt", "json", "csv", "md", "html"):
        assert (
            "rehearsal" in (campaign.ledger / f"runs/{campaign.runs[2]}/report.{suffix}").read_text().lower()
        )
    top = (campaign.ledger / f"runs/{campaign.runs[1]}/report.txt").read_text().partition("Spend by")[0]
    for needed in (
        "failed closed",
        "90 -> 80",
        "of a $10.00 cap",
        "every link of the engineer",
        "harness resume",
    ):
        assert needed in top


def test_a_models_words_stay_text(campaign):
    texts = {form: written(campaign, Scope(campaign.runs[0]), "model", form) for form in FORMATS}
    assert not [form for form, text in texts.items() if re.search("[\x1b\x9b]", text)]
    for page in (texts["html"], MarkdownIt("commonmark").enable("table").render(texts["md"])):
        assert "&lt;script&gt;alert(1)" in page
        assert not re.search("<script|<img|<a ", page)
    assert f"'{FORMULA}" in [row["key"] for row in csv.DictReader(StringIO(texts["csv"]))]


def test_nothing_private_reaches_the_public_view(campaign):
    texts = [campaign.harness("report", "--all", "--public", "--format", "html").out]
    for scope in (Scope(), Scope(task=str(campaign.task)), *map(Scope, campaign.runs)):
        texts += [written(campaign, scope, "model", form, public=True) for form in FORMATS]
    with dashboard(campaign, "--public") as address:
        paths = ("", "report.json", f"?run={campaign.runs[0]}", "show/1", f"show/{campaign.runs[0]}-1.1")
        replies = [httpx.get(address + path) for path in paths]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 404, 404]
    assert ENGINEER in texts[0]
    for text in (*texts, *(reply.text for reply in replies)):
        assert not re.search("|".join([MARKER, "COST =", str(campaign.home), *campaign.runs]), text)


def test_show_opens_a_candidate_and_its_calls(campaign):
    candidate = campaign.harness("show", f"{campaign.runs[0]}-1.1", "--json").json
    assert [call["role"] for call in candidate["calls"]] == ["engineer", "engineer", "falsifier", "reviewer"]
    assert Decimal(candidate["cost_usd"]) == sum(Decimal(call["cost_usd"]) for call in candidate["calls"])
    shown = campaign.harness("show", candidate["calls"][0]["id"]).out
    for needed in (f"# Goal\n\n{MARKER} goal", '"content": "Not JSON.', "Invalid JSON", "(billed)"):
        assert needed in shown
    assert campaign.harness("show", "9" * 30).code == 2


def test_the_dashboard_checks_the_host_and_reads_past_a_writer(campaign):
    with dashboard(campaign) as address, closing(sqlite3.connect(campaign.ledger / "ledger.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        everything = httpx.get(address.replace("?", "report.json?all&"))
        assert Decimal(everything.json()["spent_usd"]) == campaign.bill
        assert httpx.get(address, headers={"host": "rebound.test"}).status_code == 400
        assert [httpx.post(address).status_code, httpx.get(f"{address}&run=none").status_code] == [405, 404]


def test_the_documented_views_agree_with_the_bill(campaign):
    for query in ("attempts WHERE book = 'real'", "daily_spend"):
        assert campaign.query(f"SELECT sum(cost_nanos) FROM {query}") == [(campaign.bill * 10**9,)]
    assert campaign.query("SELECT score FROM results WHERE book = 'real' AND status = 'promoted'") == [
        (90,),
        (80,),
    ]
