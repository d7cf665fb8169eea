"""The HTML report, in a real Chromium."""

import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_file_stands_alone_fits_the_screen_and_shows_markup_as_text(campaign, page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto((campaign.ledger / "runs" / campaign.runs[0] / "report.html").as_uri())
    expect(page.locator("dd.Score")).to_contain_text("100 -> 90")
    expect(page.get_by_role("img")).to_have_count(4)
    assert page.evaluate("Object.keys(Chart.instances).length") == 4
    expect(page.locator("article").first).to_contain_text("<script>alert(1)</script>")
    assert page.locator("img, main script, a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    verdict_rows = {article.bounding_box()["y"] for article in page.locator("article").all()}
    assert len(verdict_rows) == (3 if width < 400 else 1)
    background_red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    is_dark = background_red < 128
    assert is_dark == (scheme == "dark")
