"""Our own requests to Ollama, which go by its own route so that no prompt is cut."""

import json
from dataclasses import replace

import pytest

from harness.adapters.messages import Attachment
from harness.errors import FailClosedError
from tests.adapters.http.ollama.cases import GOOD_REPLY, assert_refuses_a_long_prompt, each_version
from tests.support.dispatch import BRIEF
from tests.support.ollama import CONTEXT
from tests.support.provider import Raw

each_link = pytest.mark.parametrize("link", ["local:m", "keyed:m", "openai:m", "anthropic:m"])


def json_lines(*events):
    body = "".join(f"{json.dumps(event)}\n" for event in events)
    return Raw(200, body.encode(), {"content-type": "application/x-ndjson"})


async def test_a_stream_is_read_with_its_counts(local, provider):
    pieces = [{"message": {"content": letter}, "done": False} for letter in GOOD_REPLY["message"]["content"]]
    provider.pages["/api/chat"] = json_lines(*pieces, GOOD_REPLY | {"message": {"content": ""}})
    async with local() as opened:
        assert (await opened.ask()).envelope.decision == "abstain"
        assert opened.column("SELECT input_tokens || '/' || output_tokens FROM settlements") == ["30/7"]


async def test_ollama_is_told_its_context_and_to_cut_nothing(local, provider):
    provider.pages["/api/chat"] = Raw(200, GOOD_REPLY)
    async with local() as opened:
        await opened.ask()
        answer = await opened.ask(
            brief=replace(BRIEF, attachments=[Attachment("a.png", "image/png", "AAAA")])
        )
        assert answer.envelope.decision == "abstain"
        assert answer.model == "m"
        assert opened.column("SELECT input_tokens || '/' || output_tokens FROM settlements") == ["30/7"] * 2
    sent = provider.others[-1]
    assert provider.requests == []
    assert provider.lookups.count("/") == 1
    assert sent["truncate"] is False
    assert sent["shift"] is False
    assert sent["think"] is False
    assert sent["stream"] is True
    assert sent["options"] == {"num_ctx": 16384, "num_predict": 1000}
    assert sent["messages"][1]["images"] == ["AAAA"]
    assert "decision" in sent["format"]["required"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Raw(400, {"error": "the input length exceeds the context length"}), "too_long"),
        (Raw(500, {"error": "the input length exceeds the context length"}), "too_long"),
        (json_lines({"error": "the input length exceeds the context length"}), "too_long"),
        (json_lines({"message": {"content": "{"}}, {"error": "the runner has stopped"}), "transient"),
        (json_lines({"message": {"content": "{"}}, {"message": {"content": "}"}}), "transient"),
        (Raw(400, {"error": '"m" does not support thinking'}), "unavailable"),
        (Raw(200, GOOD_REPLY | {"done_reason": "length"}), "malformed"),
        (Raw(200, GOOD_REPLY | {"done": False}), "transient"),
        (Raw(200, GOOD_REPLY | {"model": "another"}), "unavailable"),
    ],
)
async def test_a_bad_reply_is_classified(local, provider, reply, kind):
    provider.pages["/api/chat"] = reply
    async with local() as opened:
        with pytest.raises(FailClosedError):
            await opened.ask()
        assert opened.failures[0] == kind


@each_version
@each_link
async def test_a_long_prompt_is_refused_with_its_cause_and_fix(local, provider, link):
    async with local(link) as opened:
        await assert_refuses_a_long_prompt(opened)
        assert opened.failures == ["too_long"]
        assert opened.column("SELECT count(*) FROM reservations") == [len(provider.trials)]
    assert provider.requests == []


@each_version
@each_link
async def test_a_prompt_that_fits_is_answered(local, provider, link):
    async with local(link) as opened:
        assert (await opened.ask()).envelope.decision == "abstain"
    assert provider.requests == []


async def test_an_old_ollama_that_does_not_tell_its_context_must_be_upgraded(local, provider):
    provider.make_old()
    provider.pages["/api/ps"] = Raw(200, {"models": [{"name": "m:latest"}]})
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened, "upgrade it to 0.12.6 or later")


async def test_an_old_ollama_is_held_to_the_models_own_context(local, provider):
    provider.make_old()
    facts = {"general.architecture": "llama", "llama.context_length": CONTEXT}
    provider.pages["/api/show"] = Raw(200, {"model_info": facts})
    provider.pages["/api/ps"] = Raw(200, {"models": [{"name": "m:latest", "context_length": 16384}]})
    async with local() as opened:
        await assert_refuses_a_long_prompt(opened)
