"""The dashboard, in a real Chromium."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urljoin, urlsplit
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from benchmarks.dashboard import live_search
from tests.research.evaluation.test_costly_steps import add_costly_step
from tests.support.campaign import dashboard
from tests.support.provider import ENGINEER, HeldReply, Raw
from tests.support.terminal import costing, wait_until


@pytest.fixture(scope="module")
def address(campaign):
    with dashboard(campaign) as printed:
        yield printed


def follow(page, name):
    """Click a link, and wait for its page. Otherwise the next step could act on the page that is leaving."""
    page.get_by_role("link", name=name, exact=True).first.click()
    wait_until(lambda: page.evaluate("shownAddress === location.pathname + location.search"))


def double_click_stop(page):
    """Hold back the button's request until both clicks are made, and return how many it sent."""
    held = []
    page.route("**/stop", lambda route: held.append(route))
    page.get_by_role("button", name="Stop").dblclick()
    wait_until(lambda: page.evaluate("true") and held)  # Playwright runs a handler only within its own calls
    for route in held:
        route.continue_()
    expect(page.locator("#message")).to_contain_text("stops once its calls in flight finish")
    return len(held)


def next_update(page):
    with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as update:
        pass
    return update.value


def test_it_follows_a_run_from_an_empty_ledger_and_acts_on_it(terminal, provider, page):
    add_costly_step(terminal)
    first, second, last = HeldReply(costing(90)), HeldReply(), HeldReply()
    provider.script(ENGINEER, first, second, last)
    with dashboard(terminal) as address:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("No runs here yet")
        assert not terminal.ledger.exists()
        process = terminal.start_run("--no-sandbox", generations=9)
        expect(page.get_by_role("region", name="Money")).to_contain_text("held for calls in flight")
        expect(page.get_by_role("table", name="Now")).to_contain_text(ENGINEER)

        page.get_by_role("textbox").fill("Try <i>odd</i> numbers.")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#notes")).to_have_text("Try <i>odd</i> numbers.")
        expect(page.get_by_role("textbox")).to_be_empty()

        follow(page, "Money")
        first.release.set()
        expect(page).to_have_title(re.compile(r"^\(approval\) Money"))
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#message")).to_contain_text("Approved: gpu")
        second.release.set()
        follow(page, "Overview")
        expect(page.get_by_role("region", name="Score")).to_contain_text("100 -> 90")

        assert last.arrived.wait(60)
        page.get_by_text("Stop this run").click()
        assert double_click_stop(page) == 1
        expect(page.locator("#state")).to_have_text("stopping")
        assert [file.stat().st_size for file in terminal.ledger.glob("runs/*/stop")] == [1]
        last.release.set()
        run_id = terminal.finish(process).json["run_id"]
        expect(page.locator("#state")).to_have_text("interrupted")

        follow(page, f"{run_id}-1.1")
        follow(page, "1")
        expect(page.locator("main")).to_contain_text("Lower the cost.")
    expect(page.locator("#connection")).to_contain_text("Not connected")


def test_an_update_keeps_the_place_the_selection_the_focus_and_half_typed_text(terminal, provider, page):
    add_costly_step(terminal)
    gain, last = HeldReply(costing(50)), HeldReply()
    provider.script(ENGINEER, costing(101) | {"why": f"Read me. {'_' * 9}"}, gain, last)
    process = terminal.start_run("--no-sandbox", generations=3)
    assert gain.arrived.wait(60)
    page.set_viewport_size({"width": 700, "height": 450})
    with dashboard(terminal) as address:
        page.goto(address)
        page.get_by_text("The log's latest lines").click()
        page.get_by_role("textbox").fill("half a tho")
        outcomes = page.get_by_role("table", name="The latest outcomes")
        idea = outcomes.get_by_text("Read me.")
        link = outcomes.get_by_role("link").element_handle()
        link.focus()
        idea.evaluate(
            "cell => { cell.scrollIntoView({block: 'center'}); getSelection().selectAllChildren(cell) }"
        )
        outcomes.evaluate("table => table.parentElement.scrollLeft = 40")
        page.mouse.move(0, 0)
        place = idea.bounding_box()

        gain.release.set()
        expect(page.locator("#approvals")).to_be_attached()
        expect(outcomes).to_contain_text("awaiting approval")
        assert idea.bounding_box()["y"] == pytest.approx(place["y"], abs=2)
        assert outcomes.evaluate("table => table.parentElement.scrollLeft") == 40
        assert page.evaluate("getSelection().toString()").startswith("Read me.")
        assert link.evaluate("link => link === document.activeElement")
        expect(page.get_by_role("textbox")).to_have_value("half a tho")
        expect(page.locator("#now pre")).to_be_visible()
        expect(page.locator("#approval-link")).to_be_in_viewport()

        follow(page, "Calls")
        expect(page.get_by_role("searchbox")).to_be_visible()
        page.go_back()
        expect(page.get_by_role("textbox")).to_have_value("half a tho")
    last.release.set()
    terminal.finish(process)


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1280, "light")])
def test_every_page_fits_the_screen_and_shows_markup_as_text(campaign, address, page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    run = campaign.runs[0]
    tabs = [f"/{tab}?run={run}" for tab in ("", "progress", "candidates", "calls", "money")]
    page.goto(address)
    for path in (*tabs, "/runs", "/?all", "/show/1", "/show/2?raw", f"/show/{run}-1.1"):
        page.goto(urljoin(address, path))
        expect(page.locator("header")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.locator("#page img, #page script").count() == 0
        for idea in page.locator("[data-label=Idea]").all():
            box = idea.bounding_box()
            assert box is None or box["x"] + box["width"] <= width
    expect(page.locator("article").first).to_contain_text("<script>alert(1)</script>")
    background_red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (background_red < 128) == (scheme == "dark")


def test_a_point_opens_its_candidate_by_pointer_or_keyboard_and_its_files_download(campaign, address, page):
    run = campaign.runs[0]
    page.goto(f"{address}&run={run}")
    follow(page, "Progress")
    canvas = page.get_by_role("img", name="Score against time")
    x, y = canvas.evaluate(
        "it => { const [p] = Chart.getChart(it).getDatasetMeta(0).data; return [p.x, p.y] }"
    )
    canvas.click(position={"x": x, "y": y})
    expect(page.locator("h1")).to_have_text(f"Candidate {run}-1.1")
    with page.expect_download() as download:
        follow(page, "Download its files")
    with ZipFile(download.value.path()) as archive:
        assert b"COST = 90" in archive.read("program.py")

    page.mouse.move(0, 0)  # a pointer that crosses the chart's edge drops the point that was picked
    page.go_back()
    canvas.focus()
    for key in ("End", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(f"Candidate {run}-1.2")
    page.get_by_role("list", name="Lineage").get_by_role("link", name=f"{run}-0").click()
    expect(page.locator("h1")).to_have_text(f"Candidate {run}-0")


def test_a_long_run_is_searched_sorted_paged_and_zoomed(terminal, page):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        # In a thread, since Playwright runs an event loop in this one.
        pool.submit(stack.enter_context, live_search(terminal.ledger, 450)).result()
        address = stack.enter_context(dashboard(terminal))
        page.goto(address)
        follow(page, "Candidates")
        rows = page.locator("tbody tr")
        follow(page, "Next")
        expect(rows.first).to_contain_text("000400")
        follow(page, "Score")
        expect(page.locator("th [data-order=descending]")).to_have_text("Score")
        page.keyboard.press("/")
        page.keyboard.type("loop 00012", delay=60)
        expect(rows).to_have_count(
            len(terminal.query("SELECT 1 FROM results WHERE idea GLOB '*00012*' AND score"))
        )
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.reload()
        expect(page.get_by_role("searchbox")).to_have_value("loop 00012")

        follow(page, "Money")
        roles = page.get_by_role("table", name="Spend by role")
        roles.get_by_role("button", name="Role").click()
        assert page.evaluate("shownHtml = null, update()")  # redrawn, even if nothing has changed
        expect(roles.locator("tbody td:first-child")).to_have_text(
            ["second", "falsifier", "engineer", "analyst"]
        )

        follow(page, "Progress")
        expect(page.locator("main")).to_contain_text("an even sample")
        canvas = page.get_by_role("img", name="Score against dollars")
        canvas.drag_to(canvas, source_position={"x": 300, "y": 50}, target_position={"x": 500, "y": 50})
        expect(page).to_have_url(re.compile(r"from=\d+&to=\d+"))
        expect(page.locator("main")).not_to_contain_text("an even sample")


def test_the_token_is_in_no_address_cookie_or_referer_after_the_first(address, page):
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.goto(address)
    for name in ("Calls", "All time", "Last 24 hours", "Runs"):
        follow(page, name)
    expect(page.locator("h1")).to_have_text("Runs")
    assert next_update(page).status == 200
    token = address.partition("=")[2]
    assert [request.url for request in requests if token in request.url] == [address]
    assert token not in page.url + page.content()
    assert {request.headers.get("referer") or None for request in requests} == {None}
    assert page.context.cookies() == []


def test_a_kept_address_and_an_open_tab_work_again_once_the_new_address_is_opened(campaign, page):
    with dashboard(campaign) as old_address:
        page.goto(old_address)
        follow(page, "Money")
        expect(page.get_by_text("Where it went")).to_be_visible()
    with dashboard(campaign, port=urlsplit(old_address).port) as new_address:
        expect(page.locator("#connection")).to_contain_text("open its new address")
        other = page.context.new_page()
        other.goto(page.url)
        other.get_by_label("The address or its token").fill(new_address)
        other.keyboard.press("Enter")
        expect(other.get_by_text("Where it went")).to_be_visible()
        expect(page.locator("#connection")).to_be_empty()
        other.goto(old_address)
        expect(other.get_by_role("region", name="Score")).to_be_visible()


def test_a_page_of_another_site_cannot_act_even_with_the_token(campaign, address, provider, page):
    provider.pages["/other"] = Raw(200, b"<p>Another site", {"content-type": "text/html"})
    page.goto(address)
    page.goto(f"{provider.origin}/other")
    attack = """async ([address, token, body]) => {
        await fetch(`${address}?token=${token}`, { method: "POST", mode: "no-cors", body });
        const headers = { Authorization: `Bearer ${token}` };
        return fetch(address, { method: "POST", headers, body }).then(() => "sent", () => "blocked");
    }"""
    note = json.dumps({"task": str(campaign.task), "note": "planted"})
    assert page.evaluate(attack, [urljoin(address, "/steer"), address.partition("=")[2], note]) == "blocked"
    assert campaign.query("SELECT * FROM notes") == []


def test_the_public_view_updates_itself_and_has_no_links_or_forms(campaign, page):
    with dashboard(campaign, "--public") as address:
        page.goto(address)
        expect(page.get_by_role("table", name="Spend by model")).to_contain_text(ENGINEER)
        assert next_update(page).status == 200
        assert page.locator("a, form").count() == 0
