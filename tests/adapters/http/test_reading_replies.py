"""How each format reads a reply, whole or streamed, and what becomes of one with a wrong shape."""

import json

import pytest

from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.anthropic_messages import MESSAGES
from harness.adapters.http.formats.chat_completions import CHAT
from harness.adapters.http.formats.google_generate import GENERATE
from harness.adapters.http.formats.ollama_chat.reply import OLLAMA_READER
from harness.adapters.http.formats.openai_responses import RESPONSES
from harness.errors import MalformedError, TransientError
from harness.ledger.accounts import Usage
from tests.support import formats
from tests.support.formats import Tool, Turn, as_sent

FORMATS = {
    "chat": (CHAT, formats.chat),
    "messages": (MESSAGES, formats.messages),
    "responses": (RESPONSES, formats.responses),
    "generate": (GENERATE, formats.generate),
}
NOT_TEXT = 7


@pytest.fixture(params=FORMATS)
def format_name(request):
    return request.param


@pytest.fixture
def reader(format_name):
    api_format, _ = FORMATS[format_name]
    return api_format.reader


@pytest.fixture(params=["whole", "streamed"])
def response_with(request, format_name):
    """Gives a function that makes a response with some content, and with 30 tokens in and 5 out."""
    _, write = FORMATS[format_name]

    def make(content, finish="stop"):
        whole, events = write(Turn(1, "m", content, finish, tokens=(30, 5), cost=None))
        if request.param == "whole":
            return Exchange(status=200, body=json.dumps(whole).encode())
        return Exchange(status=200, body=b"".join(map(as_sent, events)))

    return make


def test_text_is_read(reader, response_with):
    reply = reader.read_reply(response_with("Hello."))
    assert reply.text == "Hello."
    assert not reply.truncated


def test_half_of_a_surrogate_pair_is_replaced(reader, response_with):
    assert reader.read_reply(response_with("a\ud800")).text == "a?"


def test_a_reply_at_its_limit_is_truncated(reader, response_with):
    assert reader.read_reply(response_with("Hel", finish="length")).truncated


def test_a_refusal_is_a_reply_with_no_text(reader, response_with):
    reply = reader.read_reply(response_with("Step one", finish="content_filter"))
    assert reply.refusal.startswith("the model refused: ")
    assert reply.text == ""


def test_anthropics_refusal_gives_its_category():
    body = {"stop_reason": "refusal", "stop_details": {"category": "cyber", "explanation": "An exploit."}}
    reply = MESSAGES.reader.read_reply(Exchange(status=200, body=json.dumps(body).encode()))
    assert reply.refusal == "the model refused: cyber: An exploit."


def test_a_prompt_that_google_blocks_is_a_refusal():
    body = as_sent({"promptFeedback": {"blockReason": "OTHER"}})
    assert "blocked for OTHER" in GENERATE.reader.read_reply(Exchange(status=200, body=body)).refusal


def test_a_tool_call_is_malformed(reader, response_with):
    with pytest.raises(MalformedError, match="tool call"):
        reader.read_reply(response_with(Tool("read", {"path": "a"})))


def test_a_wrong_shape_is_an_error_that_names_the_field(reader, response_with):
    with pytest.raises(TransientError, match=r"not in this API's format: \S*(content|text)"):
        reader.read_reply(response_with(NOT_TEXT))


def test_a_reply_with_a_wrong_shape_still_gives_its_usage(reader, response_with):
    assert reader.read_billing(response_with(NOT_TEXT)).usage == Usage(30, 5)


def test_a_wrong_shape_from_ollama_is_an_error_and_still_gives_its_usage():
    body = {"message": {"content": NOT_TEXT}, "done": True, "prompt_eval_count": 30, "eval_count": 5}
    exchange = Exchange(status=200, body=json.dumps(body).encode())
    with pytest.raises(TransientError, match=r"message\.content"):
        OLLAMA_READER.read_reply(exchange)
    assert OLLAMA_READER.read_billing(exchange).usage == Usage(30, 5)


def test_chat_content_may_be_a_list_of_parts():
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hello."}]
    body = {"choices": [{"message": {"content": parts}}]}
    assert CHAT.reader.read_reply(Exchange(status=200, body=json.dumps(body).encode())).text == "Hello."
