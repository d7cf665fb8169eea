"""The gateway as a program under harness meter meets it."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal

import httpx
import pytest

from tests.adapters.gateway.calls import CHAT, PRICES, ROUTED
from tests.support.dispatch import vendors_at
from tests.support.provider import ENGINEER, KEY, Raw, Says


@contextmanager
def metering(terminal, budget):
    """Start a program that waits under harness meter, and yield its environment."""
    program = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"
    command = ["--budget", budget, "--routes", terminal.routes, "--", sys.executable, "-c", program]
    with terminal.start("meter", *command, stdin=subprocess.PIPE) as harness:
        yield json.loads(harness.stdout.readline())
        harness.stdin.write("\n")
        terminal.ending = terminal.finish(harness)


async def test_64_requests_at_once_on_a_cap_worth_10_stay_under_it(terminal, provider):
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(PRICES)
    provider.script("m", Says("Hi.", output_tokens=10_000, delay=1))
    with metering(terminal, "1.02") as environment:
        key = {"authorization": f"Bearer {environment['OPENAI_API_KEY']}"}
        async with httpx.AsyncClient(
            base_url=environment["OPENAI_BASE_URL"], headers=key, timeout=60
        ) as client:
            body = CHAT.body | {"max_tokens": 10_000}
            replies = await asyncio.gather(*(client.post(CHAT.path, json=body) for _ in range(64)))
    assert sorted(reply.status_code for reply in replies) == [200] * 10 + [402] * 54
    assert terminal.spent == provider.bill
    assert provider.bill <= Decimal("1.02")
    assert terminal.ending.code == 3


def test_the_program_has_no_real_key_and_an_openai_client_reaches_openrouter(terminal, provider):
    terminal.environment["A_COPY"] = KEY
    provider.script(ENGINEER, "Hi.")
    with metering(terminal, 1) as environment:
        assert KEY not in json.dumps(environment)
        key = {"authorization": f"Bearer {environment['OPENAI_API_KEY']}"}
        assert httpx.post(
            environment["OPENAI_BASE_URL"] + ROUTED.path, json=ROUTED.body, headers=key
        ).is_success
    assert "1 request; $0.0011 spent of a $1.00 cap" in terminal.ending.err
    report = terminal.harness("report", "--by", "model", "--json").json
    assert report["kind"] == "meter"
    assert report["rows"][0]["key"] == ENGINEER


def test_what_was_meant_for_a_server_of_the_users_own_does_not_go_to_openrouter(terminal, provider, dead_url):
    terminal.environment["OPENAI_BASE_URL"] = dead_url
    with metering(terminal, 1) as environment:
        key = {"authorization": f"Bearer {environment['OPENROUTER_API_KEY']}"}
        assert httpx.post(
            environment["OPENAI_BASE_URL"] + ROUTED.path, json=ROUTED.body, headers=key
        ).is_error
    assert provider.requests == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--budget", 1, "--", "sh", "-c", "exit 7"], 7, "no request was metered"),
        (["--budget", 1, "--", "sh", "-c", "kill $$"], 143, "no request was metered"),
        (["--budget", 1, "--", "no-such-program"], 2, "no such program"),
        (["--", "true"], 2, "no budget"),
    ],
)
def test_how_meter_ends(terminal, arguments, code, message):
    result = terminal.harness("meter", *arguments)
    assert result.code == code
    assert result.out == ""
    assert message in result.err


def test_a_cost_that_openrouter_did_not_state_is_looked_up_before_the_books_close(terminal, provider):
    provider.script(ENGINEER, Says("Hi.", reports=()))
    provider.pages["/generation"] = Raw(200, {"data": {"total_cost": 0.001}})
    with metering(terminal, "1") as environment:
        key = {"authorization": f"Bearer {environment['OPENROUTER_API_KEY']}"}
        body = CHAT.body | {"model": ENGINEER}
        httpx.post(environment["OPENROUTER_BASE_URL"] + CHAT.path, json=body, headers=key, timeout=60)
    assert terminal.harness("report", "--json").json["spent_usd"] == "0.001"
