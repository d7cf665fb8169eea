"""What the pages say of runs that have ended, and where their links lead."""

import hashlib
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from io import BytesIO
from zipfile import ZipFile

import pytest

from harness.reports.render.html import WEB_FOLDER
from tests.support.dashboard import chart_of, column_of, dashboard_client, link_named, links_of, words_of
from tests.support.dispatch import table_text
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, envelope
from tests.support.terminal import costing

pytestmark = pytest.mark.xdist_group("campaign")


@pytest.fixture(scope="module")
def client(campaign):
    with dashboard_client(campaign) as client:
        yield client


@pytest.mark.slow
def test_links_reach_everything_and_no_page_has_a_models_markup_or_the_token(campaign, client):
    pages = {}
    waiting = ["/"]
    while waiting:
        address = waiting.pop()
        pages[address] = page = client.get(address)
        assert page.status_code == 200, address
        if "text/html" in page.headers["content-type"]:
            assert not re.search("<script|<img|\x1b|\x9b", page.text), address
            assert client.headers["authorization"].split()[1] not in page.text
            if address.count("&") == 0:  # not every mixture of filters
                waiting += {link for link in links_of(page) if link not in pages and link not in waiting}

    candidates = [f"/show/{each}" for (each,) in campaign.query("SELECT id FROM candidates")]
    requests = [f"/show/{each}?raw=1" for (each,) in campaign.query("SELECT id FROM attempts")]
    assert {*candidates, *requests, *(f"/?run={run}" for run in campaign.runs)} <= set(pages)


def test_a_call_leads_to_its_candidate_and_that_to_its_parent_run_and_task(campaign, client):
    first, second, _ = campaign.runs
    assert f"/show/{first}-1.1" in links_of(client.get("/show/1"))
    links = links_of(client.get(f"/show/{second}-1.1"))
    assert {f"/show/{second}-0", f"/show/{first}-1.1", f"/?run={second}"} <= set(links)
    assert campaign.task.name in links.values()


def test_a_candidate_has_its_code_its_export_command_and_downloads(campaign, client):
    best = f"{campaign.runs[1]}-1.1"
    page = client.get(f"/show/{best}")
    assert "-COST = 90" in words_of(page)
    assert "-COST = 100" in words_of(client.get(f"/show/{best}?against=baseline"))
    assert '<span class="code-k">def</span>' in page.text
    assert f"harness export {best} --to DIR" in words_of(page)
    assert {"this candidate"} <= set(column_of(page, "Program"))

    with ZipFile(BytesIO(client.get(link_named(page, "Download its files")).content)) as archive:
        assert b"COST = 80" in archive.read("program.py")
    assert "-COST = 100\n+COST = 80" in client.get(link_named(page, "Download its diff")).text


def test_money_is_readable_and_its_chart_ends_at_the_bill_with_no_far_cap(campaign, client):
    page = client.get("/money?all")
    assert not re.search(r"\$\d+\.\d{5}", words_of(page) + words_of(client.get("/show/1")))
    assert f'title="${campaign.bill.normalize()}' in page.text
    chart = chart_of(page)
    assert Decimal(str(chart["Spent"][-1]["y"])) == campaign.bill
    assert "Cap" not in chart


def test_a_raw_reply_is_spelled_out(client):
    reply, _, _ = client.get("/show/2?raw").text.partition("The reply exactly as it came")
    assert "decision: propose\n" in reply


def test_a_task_is_found_however_its_path_ends(campaign, client):
    for ending in ("", "/", "/task.toml"):
        assert "100 -> 80" in words_of(client.get("/", params={"task": f"{campaign.task}{ending}"}))


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/?since=9999-12-31T23:59-14:00", 200),
        ("/report.json?since=9999-12-31T23:59-14:00", 200),
        ("/candidates?after=999999&sort=score", 200),
        ("/candidates?q=%25_%5C'%00", 200),
        ("/progress?from=999999&to=1", 200),
        ("/?since=x", 400),
        ("/?task=%00", 400),
        ("/candidates?sort=idea", 400),
        (f"/candidates?after={'9' * 30}", 400),
        (f"/calls?q={'x' * 201}", 400),
        ("/?run=none", 404),
        ("/?task=/none", 404),
        ("/show/none", 404),
        ("/download/none.zip", 404),
        ("/report.pdf", 404),
        ("/none", 404),
    ],
)
def test_an_odd_address_gets_a_page_with_no_command_line_flags(client, address, status):
    reply = client.get(address)
    assert reply.status_code == status
    if status != 200:
        assert "--" not in words_of(reply)
        assert "/runs" in links_of(reply)


def test_the_shipped_libraries_are_unmodified_and_have_their_licences():
    folder = WEB_FOLDER / "vendor"
    listed = dict(re.findall(r"`(\S+\.js)` \| `(\w+)`", (folder / "README.md").read_text()))
    assert {folder / name for name in listed} == set(folder.glob("*/*.js"))
    for name, digest in listed.items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
        assert list((folder / name).parent.glob("LICENSE*"))


@pytest.mark.slow
def test_rehearsals_schedules_and_other_commands_are_listed_and_research_keeps_the_first_page(
    terminal, provider
):
    terminal.routes.write_text(table_text(extra=f'[routes.review]\nchain = ["openrouter:{BACKUP}"]'))
    provider.script(ENGINEER, ABSTAIN)
    provider.script(BACKUP, "Fine.")
    rehearsal = terminal.run("--no-sandbox", "--rehearse").json["run_id"]
    with dashboard_client(terminal) as client:
        rehearsals = link_named(client.get("/?all"), "see the rehearsals")
        assert column_of(client.get(rehearsals), "Run") == [rehearsal]

        assert terminal.harness(*terminal.schedule("run", "--ticks", 1, "--no-sandbox")).code == 0
        assert terminal.delegate("review", "Well?").code == 0
        [(delegated,)] = terminal.query("SELECT id FROM runs WHERE kind = 'delegate'")
        [scheduled] = column_of(client.get(link_named(client.get("/runs"), "Schedule 1")), "Run")
        assert column_of(client.get("/runs"), "Run") == [delegated, scheduled, rehearsal]
        assert column_of(client.get(f"/?run={delegated}"), "Role") == ["review"]
        assert client.get("/report.json").json()["run_id"] == delegated

        first_page = words_of(client.get("/"))
        assert f"Run {scheduled}" in first_page
        assert re.search(r"Time [\d.]+ (s|min).* began \d{4}-", first_page)
        assert "Next nothing was promoted" in first_page


@pytest.mark.slow
def test_a_failed_candidate_shows_its_own_change_and_a_judged_one_its_cases(terminal, provider):
    bad_edit = envelope("propose", edits=[{"path": "program.py", "old": "NOT THERE", "new": "wanted"}])
    provider.script(ENGINEER, costing(90), costing(95), bad_edit, bad_edit, costing(50, "min(n, 50) * 2"))
    provider.script(FALSIFIER, envelope("survive", cases=["7"]), envelope("survive", cases=["99"]))
    run = terminal.run("--no-sandbox", generations=4).json["run_id"]
    assert terminal.fates == ["promoted", "not_better", "bad_edit", "killed"]
    with closing(sqlite3.connect(terminal.ledger / "ledger.db")) as db, db:  # as if made from a runner-up
        db.execute(f"UPDATE candidates SET parent_id = '{run}-0' WHERE id = '{run}-1.2'")

    with dashboard_client(terminal) as client:
        assert "-COST = 100 +COST = 95" in words_of(client.get(f"/show/{run}-1.2"))
        assert "-COST = 90 +COST = 95" in words_of(client.get(f"/show/{run}-1.2?against=leader"))
        assert "-NOT THERE +wanted" in words_of(client.get(f"/show/{run}-1.3"))
        killed = client.get(f"/show/{run}-1.4")
        assert "99" in column_of(killed, "Case")
        measured = set(zip(column_of(killed, "Program"), column_of(killed, "Input"), strict=True))
        assert {("this candidate", "a fresh seed"), ("this candidate", "test cases")} <= measured
        assert ("an earlier program", "test cases") in measured
    assert "-COST = 100\n+COST = 95" in terminal.harness("show", f"{run}-1.2").out
