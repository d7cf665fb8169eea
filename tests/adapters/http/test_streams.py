"""Our own requests as streams: their time limits, their errors, and what the ledger keeps of them."""

import json
import threading
from contextlib import asynccontextmanager
from dataclasses import replace
from decimal import Decimal

import pytest

from harness.adapters.messages import Message, ModelRequest, Text
from harness.errors import (
    AccountError,
    BadRequestError,
    DeadlineError,
    OutOfCreditError,
    PromptTooLongError,
    TransientError,
    UpstreamError,
)
from harness.ledger.accounts import CallLabel
from harness.ledger.journal import StepKey
from harness.runtime.account import AttemptAccount
from tests.support.dispatch import priced, vendors_at
from tests.support.formats import as_sent
from tests.support.provider import KEY, Raw, Says, streamed

ROUTED = "openrouter:acme/m"
VENDORS = ["openai:m", "anthropic:m", "google:m"]
REQUEST = ModelRequest(
    system="Be brief.", messages=[Message("user", [Text("Hi.")])], max_output_tokens=1000, timeout_seconds=60
)
USAGE = {"id": "gen-9", "choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 5, "cost": 0.001}}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
MESSAGE_START = {"type": "message_start", "message": {"usage": {"input_tokens": 30, "output_tokens": 1}}}


def chunk(finish=None, **delta):
    return {"id": "gen-9", "provider": "Main", "choices": [{"delta": delta, "finish_reason": finish}]}


def failing(code, message="It failed.", **metadata):
    return chunk("error", content="") | {"error": {"code": code, "message": message, "metadata": metadata}}


@pytest.fixture
def answering(dispatch, provider):
    """Gives a context manager that scripts a link, and yields a dispatch whose `complete` asks it."""

    @asynccontextmanager
    async def open_link(link, *replies):
        name, model = link.split(":")
        provider.script(model, *replies)
        prices = "" if link == ROUTED else priced(link)
        async with dispatch(engineer=(link,), extra=prices, environment=vendors_at(provider)) as opened:
            [first_link] = opened.table.routes["engineer"].chain

            def complete(**changes):
                account = AttemptAccount(opened.run, CallLabel("step", "engineer", name, model, 1))
                return opened.adapters[name].complete(first_link, replace(REQUEST, **changes), account)

            opened.complete = complete
            yield opened

    return open_link


def transcript(opened):
    return opened.column("SELECT reply FROM transcripts")[0].decode()


@pytest.mark.parametrize("link", [ROUTED, *VENDORS])
@pytest.mark.parametrize("whole", [False, True])
async def test_a_stream_is_asked_for_and_one_body_is_understood_too(answering, provider, link, whole):
    async with answering(link, Says("Hello.", whole=whole)) as opened:
        assert (await opened.complete()).text == "Hello."
        assert opened.spent() == provider.bill
        assert transcript(opened).startswith("{" if whole else "data: ")


async def test_one_body_is_understood_under_a_streams_content_type(answering):
    body = json.dumps({"choices": [{"message": {"content": "Hello."}}]}, indent=1).encode()
    async with answering(ROUTED, Raw(200, body, {"content-type": "text/event-stream"})) as opened:
        assert (await opened.complete()).text == "Hello."


@pytest.mark.parametrize(
    "rejection",
    [
        Raw(422, {"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]}}),
        Raw(400, {"error": {"message": "Your organization must be verified to stream this model."}}),
    ],
)
async def test_a_server_that_rejects_a_stream_is_asked_for_whole_replies(answering, provider, rejection):
    async with answering("openai:m", lambda sent: rejection if "stream" in sent else "Hello.") as opened:
        await opened.complete()
        await opened.complete()
        assert opened.bases == ["released", "computed", "computed"]
    assert "stream_options" not in provider.requests[-1]


async def test_another_bad_request_is_not_sent_again(answering, provider):
    async with answering("openai:m", Raw(400, {"error": {"message": "Bad upstream schema"}})) as opened:
        with pytest.raises(BadRequestError):
            await opened.complete()
    assert len(provider.requests) == 1


async def test_a_stream_with_no_usage_is_charged_its_reservation_and_not_asked_for_again(answering):
    def reply(sent):
        return Says("Hello.", reports=() if "stream" in sent else ("tokens",))

    async with answering("openai:m", reply) as opened:
        await opened.complete()
        assert opened.spent() == opened.reserved[0]
        await opened.complete()
        assert opened.bases == ["assumed", "computed"]


async def test_a_reply_that_breaks_off_before_its_usage_is_used_and_charged_its_reservation(answering):
    reply = streamed(chunk(content="Hello."), chunk("stop"))
    reply.headers |= {"content-length": len(reply.body) + 1, "connection": "close"}
    async with answering(ROUTED, reply) as opened:
        assert (await opened.complete()).text == "Hello."
        assert opened.bases == ["assumed"]


async def test_a_garbled_event_is_not_skipped(answering):
    events = [chunk(content="a"), '{"choices": [', chunk("stop", content="c"), USAGE]
    async with answering(ROUTED, streamed(*events)) as opened:
        with pytest.raises(TransientError, match="not JSON"):
            await opened.complete()
        assert opened.bases == ["billed"]


@pytest.mark.parametrize("link", [ROUTED, "openai:m", "google:m"])
async def test_a_stream_that_falls_silent_is_ended_and_keeps_its_id(answering, link):
    go_on = threading.Event()
    async with answering(link, Says("Hello.", pause=go_on)) as opened:
        with pytest.raises(DeadlineError, match=r"silent for 0\.5 seconds"):
            await opened.complete(stall_seconds=0.5)
        go_on.set()
        assert opened.bases == ["assumed"]
        assert opened.column("SELECT generation_id FROM settlements") in (["gen-1"], ["r1"])


@pytest.mark.parametrize("link", [ROUTED, *VENDORS])
async def test_a_limit_that_the_route_sets_counts_from_the_request(answering, link):
    async with answering(link, Says("Hello.", delay=600)) as opened:
        with pytest.raises(DeadlineError, match="silent"):
            await opened.complete(stall_seconds=0.2)


@pytest.mark.parametrize(
    ("link", "error"), [(ROUTED, "silent"), *((link, "no whole answer") for link in VENDORS)]
)
async def test_by_default_only_a_vendor_may_think_in_silence(answering, monkeypatch, link, error):
    monkeypatch.setattr("harness.adapters.http.progress.DEFAULT_STALL_SECONDS", 0.1)
    async with answering(link, Says("Hello.", delay=600)) as opened:
        with pytest.raises(DeadlineError, match=error):
            await opened.complete(timeout_seconds=0.5)


@pytest.mark.slow
async def test_comments_count_as_life(answering):
    async with answering(ROUTED, Says("Hello.", drips=True)) as opened:
        with pytest.raises(DeadlineError, match="no whole answer"):
            await opened.complete(stall_seconds=2, timeout_seconds=3)


async def test_a_long_stream_is_kept_in_little_more_room_than_its_text(answering):
    def thought(n):
        details = [{"type": "reasoning.text", "text": f"{n},", "index": 0}]
        return chunk(content="", reasoning=f"{n},", reasoning_details=details) | {"created": n}

    numbers = "".join(f"{n}," for n in range(3000))
    words = [chunk(content=f"{n},") for n in range(3000)]
    events = [*map(thought, range(3000)), *words, chunk("stop"), USAGE]
    reply = streamed()
    reply.body = b": PROCESSING\n\n".join(map(as_sent, events))
    async with answering(ROUTED, reply) as opened:
        assert (await opened.complete()).text == numbers
        kept = transcript(opened)
    assert len(kept) < 3 * len(numbers) + 1000
    assert f'"reasoning":"{numbers}"' in kept
    assert json.dumps(USAGE) in kept


async def test_a_key_that_comes_in_pieces_is_kept_out(answering):
    async with answering(ROUTED, streamed(*(chunk(content=c) for c in KEY), chunk("stop"))) as opened:
        assert (await opened.complete()).text == "[key]"
        assert KEY not in transcript(opened)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("event", "error_type"),
    [
        (failing(429), TransientError),
        (failing("502"), TransientError),
        (failing("unheard_of"), TransientError),
        (failing(401), AccountError),
        (failing(402), OutOfCreditError),
        (failing(400), UpstreamError),
        ({"error": {"code": 400, "message": "No."}}, BadRequestError),
        ({"error": "The maximum context length is 8 tokens"}, PromptTooLongError),
        ({"choices": [{"finish_reason": "error", "error": {"code": 402}}]}, OutOfCreditError),
    ],
)
async def test_an_early_error_from_openrouter_is_classified_and_free(answering, event, error_type, whole):
    reply = Raw(200, event) if whole else streamed({"choices": [{"delta": {"role": "assistant"}}]}, event)
    async with answering(ROUTED, reply) as opened:
        with pytest.raises(error_type) as raised:
            await opened.complete()
        assert type(raised.value) is error_type
        assert opened.bases == ["released"]


@pytest.mark.parametrize(
    ("link", "events"),
    [
        (ROUTED, [chunk(content="He"), failing(502)]),
        (ROUTED, [chunk(reasoning="Hm"), failing(502)]),
        (ROUTED, [failing(502, is_byok=True)]),
        (ROUTED, [chunk(role="assistant")]),
        ("openai:m", [failing(502)]),
        ("anthropic:m", [MESSAGE_START, {"type": "content_block_start"}, OVERLOADED]),
    ],
)
async def test_an_error_that_may_be_billed_is_charged_its_reservation(answering, link, events):
    async with answering(link, streamed(*events, headers={"x-generation-id": "gen-9"})) as opened:
        with pytest.raises(TransientError):
            await opened.complete()
        assert opened.spent() == opened.reserved[0]
        assert opened.column("SELECT generation_id FROM settlements") == ["gen-9"]


async def test_an_early_error_after_a_search_is_charged_the_search(answering):
    async with answering(ROUTED, streamed(failing(502))) as opened:
        with pytest.raises(TransientError):
            await opened.complete(mode="web")
        assert opened.bases == ["assumed"]
        assert opened.spent() == Decimal("0.007")


@pytest.mark.parametrize(("events", "usd"), [([OVERLOADED], "0"), ([MESSAGE_START, OVERLOADED], "0.00004")])
async def test_anthropic_overloaded_before_any_output_costs_the_prompt_at_most(answering, events, usd):
    async with answering("anthropic:m", streamed(*events)) as opened:
        with pytest.raises(TransientError, match="Overloaded"):
            await opened.complete()
        assert opened.spent() == Decimal(usd)


async def test_a_filters_error_in_a_stream_is_a_refusal(answering):
    events = [chunk(content="Step"), failing(400, error_type="content_policy_violation")]
    async with answering(ROUTED, streamed(*events)) as opened:
        assert (await opened.complete()).refusal.startswith("the model refused: ")


async def test_a_refusal_is_settled_and_kept_for_a_resume(answering):
    async with answering(ROUTED, Says("No.", finish="content_filter")) as opened:
        link = opened.table.routes["engineer"].chain[0]
        label = CallLabel("step", "engineer", link.provider, link.model, 1)
        account = AttemptAccount(opened.run, label, step=StepKey(opened.run.id, "step", "hash"))
        await opened.adapters[link.provider].complete(link, REQUEST, account)
        assert opened.bases == ["billed"]
        [kept] = opened.column("SELECT reply FROM unread_replies")
    assert json.loads(kept)["refusal"].startswith("the model refused: ")
