"""The private dashboard opens only with the token in the address that it prints."""

import re

import httpx
import pytest

from tests.support.campaign import dashboard

pytestmark = pytest.mark.xdist_group("campaign")
PATHS = ("/", "/report.json", "/report.json/", "/show/1", "/show/none", "/?run=none", "/?since=x", "/none")


@pytest.fixture(scope="module")
def address(campaign):
    with dashboard(campaign) as printed:
        yield httpx.URL(printed)


def test_the_address_is_the_first_line_and_has_a_long_token(address):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}", str(address))


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path", PATHS)
def test_every_route_gives_one_refusal_without_the_token(address, method, path):
    reply = httpx.request(method, address.join(path))
    assert reply.status_code == 403
    assert reply.text == (
        "This dashboard is private. Open the whole address that `harness dashboard` printed, "
        "with its ?token=. Each start prints a new one.\n"
    )


@pytest.mark.parametrize("wrong", ["", "é", "{token:.47}", "{token}0"])
def test_a_wrong_token_is_refused(address, wrong):
    offered = wrong.format(token=address.params["token"])
    assert httpx.get(address.copy_set_param("token", offered)).status_code == 403


def test_the_token_of_another_start_is_refused(campaign, address):
    with dashboard(campaign) as other:
        assert httpx.get(other, params=address.params).status_code == 403


def test_a_browser_is_offered_no_cookie_and_told_to_send_no_referer(address):
    headers = httpx.get(address).headers
    assert "set-cookie" not in headers
    assert headers["referrer-policy"] == "no-referrer"


def test_the_token_is_printed_once_and_kept_nowhere(campaign):
    with campaign.start("dashboard", "--port", 0) as process:
        try:
            address = httpx.URL(process.stdout.readline().strip())
            replies = {
                path: httpx.get(address.join(path).copy_merge_params(address.params)) for path in PATHS
            }
        finally:
            process.terminate()
        printed = "".join(process.communicate())
    token = address.params["token"]
    files = [path for path in campaign.home.rglob("*") if path.is_file()]
    assert token not in printed
    assert token not in replies["/report.json"].text
    assert [file for file in files if token.encode() in file.read_bytes()] == []
