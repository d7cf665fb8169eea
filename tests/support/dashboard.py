"""Reading the dashboard's pages with no browser, as its own script fetches them."""

import html
import json
import re
from contextlib import contextmanager

import httpx
from starlette.testclient import TestClient

from harness.dashboard.app import dashboard_app
from tests.support.campaign import dashboard


@contextmanager
def dashboard_client(terminal, *extra):
    """Run `harness dashboard`, and yield a client that sends its token."""
    with dashboard(terminal, *extra) as printed:
        address = httpx.URL(printed)
        headers = {"x-fragment": "1", "authorization": f"Bearer {address.params.get('token')}"}
        with httpx.Client(base_url=address.copy_with(query=None), headers=headers, timeout=60) as client:
            yield client


def client_of(ledger):
    """A client of the dashboard that needs no process or socket."""
    headers = {"authorization": "Bearer t", "x-fragment": "1"}
    return TestClient(dashboard_app(ledger, "t"), base_url="http://localhost", headers=headers)


def words_of(reply):
    """The text that a page shows, on one line."""
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.text)).split())


def links_of(reply):
    """Each link's address, with its text."""
    links = re.findall(r'<a [^>]*?href="(/[^"]*)"[^>]*>([^<]*)', reply.text)
    return {html.unescape(address): html.unescape(text).strip() for address, text in links}


def link_named(reply, text):
    found = re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}<', reply.text)
    return found and html.unescape(found[1])


def column_of(reply, header):
    cells = re.findall(rf'data-label="{header}">(.*?)</td>', reply.text)
    return [html.unescape(re.sub("<[^>]*>", "", cell)) for cell in cells]


def chart_of(reply):
    """The points of the page's first chart, by the label of their series."""
    chart = json.loads(re.search("data-chart='([^']*)'", reply.text)[1])
    return {series["label"]: series["points"] for series in chart["series"]}
