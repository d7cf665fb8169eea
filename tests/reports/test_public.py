"""Nothing private reaches the public view, in a report or on the dashboard."""

import httpx
import pytest

from harness.ledger.scope import Scope
from tests.reports.writing import FORMATS, public_text
from tests.support.campaign import MARKER, dashboard
from tests.support.provider import ENGINEER

pytestmark = pytest.mark.xdist_group("campaign")


def private_words_in(text, campaign):
    return [word for word in (MARKER, "COST =", str(campaign.home), *campaign.runs) if word in text]


def test_the_command_names_models_and_nothing_private(campaign):
    page = campaign.harness("report", "--all", "--public", "--format", "html").out
    assert ENGINEER in page
    assert private_words_in(page, campaign) == []


@pytest.mark.parametrize("output_format", FORMATS)
def test_no_scope_shows_anything_private(campaign, output_format):
    run_scopes = [Scope(run_id=run_id) for run_id in campaign.runs]
    for scope in (Scope(), Scope(task=str(campaign.task)), *run_scopes):
        assert private_words_in(public_text(campaign.ledger, scope, output_format), campaign) == []


def test_the_public_dashboard_shows_nothing_private(campaign):
    run_id = campaign.runs[0]
    statuses = {"": 200, "report.json": 200, f"?run={run_id}": 200, "show/1": 404, f"show/{run_id}-1.1": 404}
    with dashboard(campaign, "--public") as address:
        for path, status in statuses.items():
            reply = httpx.get(address + path)
            assert reply.status_code == status
            assert private_words_in(reply.text, campaign) == []
