"""Each row of the dispatch table, and the breaker."""

import asyncio
import time

import pytest

from harness.errors import ConfigError, FailClosedError, NoValidAnswerError
from harness.routing.health import Health
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, KEY, REVIEWER, Raw, Says, envelope

BOTH = (ENGINEER, BACKUP)


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


@pytest.fixture(autouse=True)
def _working_backup(provider):
    provider.script(BACKUP, ABSTAIN)


@pytest.mark.parametrize(
    ("reply", "kind", "requests", "basis"),
    [
        *((Raw(status), "transient", 2, "released") for status in (408, 429, 500, 502, 503, 529)),
        (Raw(503, b"<html>down</html>"), "transient", 2, "released"),
        (error(403, "Your input was flagged"), "refused", 1, "released"),
        (error(402, "Busy", metadata={"reason": "in_flight_budget_exhausted"}), "transient", 2, "released"),
        (error(200, "Upstream fell over"), "transient", 2, "released"),
        (Raw(200, b""), "transient", 2, "assumed"),
        (Raw(200, b"[" * 100_000), "transient", 2, "assumed"),
        (Raw(200, {"choices": "none", "usage": {"cost": -1}}), "transient", 2, "assumed"),
        (Raw(200, b" " * 64_000_001), "transient", 2, "assumed"),
        (Says(None), "transient", 2, "billed"),
        (Says(ABSTAIN, finish="content_filter"), "refused", 1, "billed"),
        (Says(ABSTAIN, finish="error"), "transient", 2, "billed"),
        (Says(ABSTAIN, breaks=True), "transient", 2, "assumed"),
        (Raw(503, reason="r\xe9essayez"), "transient", 2, "released"),
        (Raw(200, b"x", {"content-encoding": "gzip, gzip"}), "transient", 2, "assumed"),
        (Raw(404), "unavailable", 1, "released"),
        (Raw(307, headers={"location": "/elsewhere"}), "unavailable", 1, "released"),
        (error(400, "x is not a valid model ID"), "unavailable", 1, "released"),
        (Says(ABSTAIN, model="zed/other"), "unavailable", 1, "billed"),
        (Says(ABSTAIN, model="zed/other", reports=("tokens",)), "unavailable", 1, "assumed"),
        (error(400, "The maximum context length is 8 tokens"), "too_long", 1, "released"),
        (error(429, "Request too large for this model"), "too_long", 1, "released"),
        (error(400, "This model's maximum prompt length is 131072"), "too_long", 1, "released"),
        (error(400, "Your request exceeded model token limit: 262144"), "too_long", 1, "released"),
        (error(400, "No", metadata={"error_type": "refusal"}), "refused", 1, "released"),
        (error(400, "Thinking level MINIMAL is not supported"), "unavailable", 1, "released"),
        (Says("Sure! Here you go."), "malformed", 2, "billed"),
        (Says(ABSTAIN, finish="length"), "malformed", 2, "billed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_fault_gets_its_attempts_and_then_the_next_link(
    dispatch, provider, reply, kind, requests, basis
):
    provider.script(ENGINEER, reply)
    async with dispatch(engineer=BOTH) as opened:
        assert (await opened.ask()).link.model == BACKUP
        assert opened.failures == [kind] * requests
        assert opened.bases == [basis] * requests + ["billed"]
    assert len(provider.sent_to(ENGINEER)) == requests


@pytest.mark.parametrize(
    "reply",
    [
        Raw(401),
        Raw(402),
        error(429, "No credit", type="insufficient_quota"),
        error(403, "Key limit exceeded"),
        error(400, "User location is not supported"),
        error(400, "No", metadata={"error_type": "token_limit_exceeded"}),
        error(429, "It has reached its monthly spending limit"),
        error(429, "Your prepayment credits are depleted"),
    ],
)
async def test_an_account_fault_rests_the_whole_provider(dispatch, provider, reply):
    provider.script(ENGINEER, reply)
    provider.script("spare", ABSTAIN)
    other = f'[providers.other]\napi = "openrouter"\nbase_url = "{provider.url}"'
    async with dispatch(engineer=(*BOTH, "other:spare"), extra=other) as opened:
        for _ in range(3):
            assert str((await opened.ask()).link) == "other:spare"
    assert [request["model"] for request in provider.requests] == [ENGINEER, "spare", "spare", "spare"]


@pytest.mark.parametrize("status", [400, 413, 422])
async def test_a_bad_request_stops_the_chain(dispatch, provider, status):
    provider.script(ENGINEER, error(status, "Provider returned error", metadata={"raw": "no such field"}))
    async with dispatch(engineer=BOTH) as opened:
        with pytest.raises(FailClosedError, match="no such field"):
            await opened.ask()
    assert len(provider.requests) == 1


async def test_a_server_that_is_down_costs_nothing(dispatch, dead_url):
    down = (
        f'[providers.down]\napi = "openai"\nbase_url = "{dead_url}"\n[prices."down:m"]\ninput = 1\noutput = 1'
    )
    async with dispatch(engineer=("down:m", BACKUP), extra=down) as opened:
        await opened.ask()
        assert opened.bases == ["released", "released", "billed"]


async def test_a_missing_key_sends_nothing(dispatch, provider):
    async with dispatch(environment={"OPENROUTER_API_KEY": ""}) as opened:
        with pytest.raises(ConfigError, match="OPENROUTER_API_KEY is not set"):
            await opened.ask()
    assert provider.requests == provider.lookups == []


@pytest.mark.parametrize("reply", [Says(ABSTAIN, drips=True), Says(ABSTAIN, delay=600)])
async def test_one_deadline_covers_the_whole_attempt(dispatch, provider, reply):
    provider.script(ENGINEER, reply)
    async with dispatch(limits="timeout_seconds = 0.5") as opened:
        with pytest.raises(FailClosedError, match=r"within 0\.5 seconds"):
            await opened.ask()
        assert opened.bases == ["assumed", "assumed"]


async def test_retry_after_is_waited_out(dispatch, provider):
    arrivals = []
    replies = iter([Raw(429, headers={"retry-after": "0.4"}), ABSTAIN])
    provider.script(ENGINEER, lambda _: arrivals.append(time.monotonic()) or next(replies))
    async with dispatch() as opened:
        await opened.ask()
    assert arrivals[1] - arrivals[0] >= 0.4


@pytest.mark.parametrize("header", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_a_wait_longer_than_the_routes_timeout_goes_to_the_next_link(dispatch, provider, header):
    provider.script(ENGINEER, Raw(429, headers={"retry-after": header}))
    async with dispatch(engineer=BOTH) as opened:
        await opened.ask()
    assert [request["model"] for request in provider.requests] == [ENGINEER, BACKUP]


async def test_a_malformed_reply_is_asked_again_with_the_exact_error(dispatch, provider):
    provider.script(ENGINEER, Raw(503), envelope("maybe"), ABSTAIN)
    async with dispatch() as opened:
        await opened.ask()
        assert b"maybe" in opened.column("SELECT reply FROM transcripts")[1]
    _, second, third = map(prompt_of, provider.requests)
    assert third.startswith(second)
    assert "decision: Input should be 'propose' or 'abstain'" in third


async def test_a_truncated_request_is_not_sent_again_unchanged(dispatch, provider):
    provider.script(ENGINEER, Says(None, finish="length"), ABSTAIN)
    async with dispatch() as opened:
        await opened.ask()
    assert "truncated at the limit of 1,000 tokens" in prompt_of(provider.requests[1])


async def test_an_exhausted_chain_names_every_attempt(dispatch, provider):
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, Raw(404))
    async with dispatch(engineer=BOTH) as opened:
        with pytest.raises(FailClosedError) as raised:
            await opened.ask()
    assert type(raised.value) is FailClosedError
    tried = [(failure.link.partition(":")[2], failure.attempt) for failure in raised.value.failures]
    assert tried == [(ENGINEER, 1), (ENGINEER, 2), (BACKUP, 1)]


async def test_links_that_answered_but_never_validly_are_told_apart(dispatch, provider):
    provider.script(ENGINEER, "\ud800 no")
    async with dispatch() as opened:
        with pytest.raises(NoValidAnswerError):
            await opened.ask()


async def test_an_unwelcome_answer_is_not_shopped_down_the_chain(dispatch, provider):
    provider.script(FALSIFIER, envelope("kill"))
    async with dispatch(falsifier=(FALSIFIER, REVIEWER)) as opened:
        assert (await opened.ask("falsifier")).envelope.decision == "kill"
    assert len(provider.requests) == 1


async def test_the_falsifier_is_independent_of_whoever_really_wrote(dispatch, provider):
    provider.script(ENGINEER, Raw(404))
    provider.script("bolt/sibling", envelope("survive"))
    async with dispatch(engineer=BOTH, falsifier=("bolt/sibling", FALSIFIER)) as opened:
        author = (await opened.ask()).link
        assert (await opened.ask("falsifier", engineer=author)).link.model == FALSIFIER
        assert opened.failures == ["unavailable", "same_vendor"]
    assert provider.sent_to("bolt/sibling") == []


async def test_a_dead_primary_gets_at_most_10_requests_over_200_calls(dispatch, provider):
    provider.script(ENGINEER, Raw(503))
    async with dispatch(engineer=BOTH) as opened:

        async def lane():
            for _ in range(50):
                await opened.ask()

        await asyncio.gather(*(lane() for _ in range(4)))
        assert len(opened.column("SELECT DISTINCT step FROM failures")) == 200
    assert len(provider.sent_to(BACKUP)) == 200
    assert 3 <= len(provider.sent_to(ENGINEER)) <= 10


async def test_the_breaker_lets_one_probe_through_and_closes_on_success(dispatch, provider):
    now = [0]
    provider.script(ENGINEER, Raw(404), Raw(503), ABSTAIN)
    async with dispatch(engineer=BOTH, health=Health(lambda: now[0])) as opened:
        for now[0], expected in [(0, 1), (29, 1), (31, 2), (90, 2), (92, 3), (92, 7)]:
            await asyncio.gather(*(opened.ask() for _ in range(4 if expected in (2, 7) else 1)))
            assert len(provider.sent_to(ENGINEER)) == expected


async def test_a_link_resting_after_a_blip_is_tried_before_failing_closed(dispatch, provider):
    provider.script(ENGINEER, *[Raw(503)] * 4, ABSTAIN)
    async with dispatch() as opened:
        await asyncio.gather(opened.ask(), opened.ask(), return_exceptions=True)
        assert (await opened.ask()).link.model == ENGINEER


async def test_max_concurrent_limits_a_provider(dispatch, provider):
    provider.script(ENGINEER, Says(ABSTAIN, delay=0.1))
    async with dispatch(extra="[providers.openrouter]\nmax_concurrent = 2") as opened:
        await asyncio.gather(*(opened.ask() for _ in range(6)))
    assert provider.most_at_once == 2


async def test_a_key_that_the_server_echoes_is_kept_out_of_errors_and_the_ledger(
    dispatch, provider, tmp_path
):
    provider.script(ENGINEER, error(401, f"Incorrect key {KEY}"))
    async with dispatch() as opened:
        with pytest.raises(FailClosedError, match=r"Incorrect key \[key\]"):
            await opened.ask()
    assert provider.keys == {f"Bearer {KEY}"}
    assert KEY.encode() not in (tmp_path / "ledger/ledger.db").read_bytes()


async def test_a_backup_that_rejects_the_request_gets_it_once(dispatch, provider):
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, Raw(400))
    async with dispatch(engineer=BOTH) as opened:
        with pytest.raises(FailClosedError, match="refused"):
            await opened.ask()
    assert [request["model"] for request in provider.requests] == [ENGINEER, ENGINEER, BACKUP]


async def test_a_silent_server_costs_two_deadlines_for_each_link_and_no_more(dispatch, provider, held):
    provider.script(BACKUP, held)
    async with dispatch(engineer=BOTH, limits="timeout_seconds = 0.5") as opened:
        with pytest.raises(FailClosedError) as raised:
            await opened.ask()
        assert opened.bases == ["assumed"] * 4
    assert [failure.detail for failure in raised.value.failures] == ["no whole answer within 0.5 seconds"] * 4


async def test_a_dead_primary_gets_at_most_10_requests_from_64_calls_at_once(dispatch, provider):
    provider.script(ENGINEER, Raw(503))
    provider.script(BACKUP, ABSTAIN)
    async with dispatch(engineer=BOTH) as opened:
        await opened.adapters["openrouter"].probe(opened.table.routes["engineer"].chain[0])
        await asyncio.gather(*(opened.ask() for _ in range(64)))
    assert len(provider.sent_to(ENGINEER)) <= 10


async def test_a_retry_that_a_breaker_put_off_is_the_last_resort_and_adds_no_request(dispatch, provider):
    provider.script(ENGINEER, *[Raw(503)] * 4, ABSTAIN)
    provider.script(BACKUP, Raw(404))
    async with dispatch(engineer=BOTH) as opened:
        answers = await asyncio.gather(*(opened.ask() for _ in range(4)), return_exceptions=True)
    assert len(provider.sent_to(ENGINEER)) <= 8
    assert sum(not isinstance(answer, Exception) for answer in answers) >= 2
