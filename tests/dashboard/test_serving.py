"""The dashboard only reads, and only for a browser on this machine."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import httpx
import pytest

from tests.support.campaign import dashboard

pytestmark = pytest.mark.xdist_group("campaign")


@pytest.fixture(scope="module")
def address(campaign):
    with dashboard(campaign) as printed:
        yield printed


def test_a_writer_does_not_keep_it_waiting(campaign, address):
    with closing(sqlite3.connect(campaign.ledger / "ledger.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        report = httpx.get(address.replace("?", "report.json?all&")).json()
    assert Decimal(report["spent_usd"]) == campaign.bill


def test_another_host_name_is_refused(address):
    assert httpx.get(address, headers={"host": "rebound.test"}).status_code == 400


def test_nothing_can_be_posted(address):
    assert httpx.post(address).status_code == 405


def test_an_unknown_run_is_not_found(address):
    assert httpx.get(f"{address}&run=none").status_code == 404
