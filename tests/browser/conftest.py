import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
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
        if not request.url.startswith(("file:", "http://127.0.0.1", "blob:")):
            faults.append(request.url)

    context = browser.new_context()
    context.on("dialog", lambda dialog: faults.append(dialog.message))
    context.on("weberror", lambda failure: faults.append(failure.error))
    context.on("console", check_console)
    context.on("request", check_request)
    yield context.new_page()
    context.close()
    assert faults == []
