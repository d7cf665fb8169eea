"""Writing our own requests in Google's generateContent format."""

from harness.adapters.documents import Document
from harness.adapters.links import Effort, Link
from harness.adapters.messages import Message, ModelRequest

THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}
"""The tokens of thinking that stand for each effort."""


def path_for(model: str) -> str:
    """Return the path of a request, which is where this format names the model and asks for a stream."""
    return f"/v1beta/models/{model}:streamGenerateContent?alt=sse"


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, without its output limit."""
    config: Document = {}
    if link.effort:
        config["thinkingConfig"] = thinking(link.model, link.effort)
    if request.schema:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = request.schema
    return {
        "systemInstruction": {"parts": [{"text": request.system}]},
        "contents": [_content(message) for message in request.messages],
        "generationConfig": config,
    }


def thinking(model: str, effort: Effort) -> Document:
    """Write the `thinkingConfig` for an effort.

    Gemini 2 takes a budget, and later models a level. Few have a level above high, so that is the most.
    """
    level = effort if effort in THINKING_BUDGETS else "high"
    if model.startswith("gemini-2") or level == "none":
        return {"thinkingBudget": THINKING_BUDGETS[level]}
    return {"thinkingLevel": level.upper()}


def _content(message: Message) -> Document:
    parts: list[Document] = [{"text": message.text}]
    for file in message.attachments:
        parts.append({"inlineData": {"mimeType": file.media_type, "data": file.base64}})
    return {"role": "model" if message.role == "assistant" else "user", "parts": parts}
