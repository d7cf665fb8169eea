"""The HTML report and the dashboard, in a real Chromium."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.campaign import dashboard
from tests.support.provider import ENGINEER, HeldReply
from tests.support.terminal import costing

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def page(browser):
    """A page that fails its test on a dialog, a script error, a blocked resource or an outside request."""
    faults = []

    def check_console(message):
        if "Security Policy" in message.text:
            faults.append(message.text)

    def check_request(request):
        if not request.url.startswith(("file:", "http://127.0.0.1")):
            faults.append(request.url)

    page = browser.new_page()
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", check_console)
    page.on("request", check_request)
    yield page
    page.close()
    assert faults == []


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_file_stands_alone_fits_the_screen_and_shows_markup_as_text(campaign, page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto((campaign.ledger / "runs" / campaign.runs[0] / "report.html").as_uri())
    expect(page.locator("dd.Score")).to_contain_text("100 -> 90")
    expect(page.get_by_role("img")).to_have_count(3)
    expect(page.locator("article").first).to_contain_text("<script>alert(1)</script>")
    assert page.locator("img, script, a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    verdict_rows = {article.bounding_box()["y"] for article in page.locator("article").all()}
    assert len(verdict_rows) == (3 if width < 400 else 1)
    background_red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    is_dark = background_red < 128
    assert is_dark == (scheme == "dark")


def test_the_dashboard_follows_a_run_from_an_empty_ledger_to_one_calls_prompt(terminal, provider, page):
    expect.set_options(timeout=60_000)
    held = HeldReply(costing(90))
    provider.script(ENGINEER, held)
    with dashboard(terminal) as address:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("No real runs here yet")
        assert not terminal.ledger.exists()
        process = terminal.start_run()
        expect(page.locator("dd.Money")).to_contain_text("held for calls in flight")
        expect(page.get_by_role("table", name="Lanes")).to_contain_text("generation 1: engineer")
        page.get_by_text("Spend by model, provider").click()
        held.release.set()
        run_id = terminal.finish(process).json["run_id"]
        expect(page.locator("h1")).to_have_text(f"Run {run_id}: completed")
        expect(page.get_by_role("table", name="Spend by day")).to_be_visible()
        page.get_by_role("link", name=f"{run_id}-1.1").click()
        page.get_by_role("link", name="1", exact=True).click()
        expect(page.locator("pre").first).to_contain_text("Lower the cost.")
    expect(page.locator("#state")).to_have_text("not connected")


def test_the_menu_keeps_the_token_and_no_cookie_or_referer_carries_it(campaign, page):
    requests = []
    page.on("request", lambda request: requests.append(request))
    with dashboard(campaign) as address:
        page.goto(address)
        for name in ("This task's runs", "All runs", "Last 24 hours", "Latest run", "This run's candidates"):
            with page.expect_navigation() as navigation:
                page.get_by_role("link", name=name).click()
            assert navigation.value.status == 200
        with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as refresh:
            pass
        assert refresh.value.status == 200
        assert {request.all_headers().get("referer") or None for request in requests} == {None}
        assert page.context.cookies() == []


def test_a_page_from_an_earlier_start_says_to_open_the_new_address(terminal, page):
    with dashboard(terminal) as address:
        page.goto(address)
    with dashboard(terminal, port=urlsplit(address).port):
        expect(page.locator("#state")).to_contain_text("open the new address", timeout=60_000)
