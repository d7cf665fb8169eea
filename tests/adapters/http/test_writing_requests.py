"""How each format writes a request that has several messages."""

from harness.adapters.http.formats import anthropic_messages, chat_completions, google_generate
from harness.adapters.http.formats.ollama_chat import request as ollama_request
from harness.adapters.links import Link
from harness.adapters.messages import Attachment, Message, ModelRequest, Text

LINK = Link("provider", "m")
REQUEST = ModelRequest(
    system="Be brief.",
    messages=[
        Message("user", [Text("The goal. ", cacheable=True), Text("Begin.")]),
        Message("assistant", [Text("Done.")]),
        Message("user", [Text("And this?"), Attachment("a.png", "image/png", "AAAA")]),
    ],
    max_output_tokens=100,
    timeout_seconds=1,
)
CACHED_TEXT = {"type": "text", "text": "The goal. ", "cache_control": {"type": "ephemeral"}}


def text(words):
    return {"type": "text", "text": words}


def test_chat_completions():
    body = chat_completions.write_request(LINK, REQUEST, json_mode=None)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "The goal. Begin."},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": [text("And this?"), image]},
    ]


def test_chat_completions_marks_the_cache_only_in_the_message_that_has_cacheable_text():
    body = chat_completions.write_request(LINK, REQUEST, json_mode=None, mark_cache=True)
    assert body["messages"][1]["content"] == [CACHED_TEXT, text("Begin.")]
    assert body["messages"][2]["content"] == "Done."


def test_anthropic_messages():
    body = anthropic_messages.write_request(LINK, REQUEST)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    assert body["system"] == "Be brief."
    assert body["messages"] == [
        {"role": "user", "content": [CACHED_TEXT, text("Begin.")]},
        {"role": "assistant", "content": [text("Done.")]},
        {"role": "user", "content": [text("And this?"), image]},
    ]


def test_google_generate():
    body = google_generate.write_request(LINK, REQUEST)
    image = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
    assert body["systemInstruction"] == {"parts": [{"text": "Be brief."}]}
    assert body["contents"] == [
        {"role": "user", "parts": [{"text": "The goal. Begin."}]},
        {"role": "model", "parts": [{"text": "Done."}]},
        {"role": "user", "parts": [{"text": "And this?"}, image]},
    ]


def test_ollama_chat():
    body = ollama_request.write_request(LINK, REQUEST)
    assert body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "The goal. Begin.", "images": []},
        {"role": "assistant", "content": "Done.", "images": []},
        {"role": "user", "content": "And this?", "images": ["AAAA"]},
    ]
