"""Writing our own requests in Google's generateContent format."""

from collections.abc import Sequence

from harness.adapters.documents import Document, dig, objects_at
from harness.adapters.http.formats.turns import function_of
from harness.adapters.links import Effort, Link
from harness.adapters.messages import Message, ModelRequest, PastTurn, ToolResult

THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}
"""The tokens of thinking that stand for each effort."""


def path_for(model: str) -> str:
    """Return the path of a request, which is where this format names the model and asks for a stream."""
    return f"/v1beta/models/{model}:streamGenerateContent?alt=sse"


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, without its output limit or its turns."""
    config: Document = {}
    if link.effort:
        config["thinkingConfig"] = thinking(link.model, link.effort)
    if request.schema:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = request.schema
    body: Document = {
        "systemInstruction": {"parts": [{"text": request.system}]},
        "contents": [_content(message) for message in request.messages],
        "generationConfig": config,
    }
    if request.tools:
        functions = [function_of(tool, "parametersJsonSchema") for tool in request.tools]
        body["tools"] = [{"functionDeclarations": functions}]
    return body


def append_turns(body: Document, turns: Sequence[PastTurn]) -> list[Document]:
    """Add a conversation's turns to a body, and return the contents that they became."""
    contents: list[Document] = []
    for turn in turns:
        known_ids = {dig(part, "functionCall", "id") for part in objects_at(turn.reply.native, 0, "parts")}
        parts = [_response(result, has_id=result.call.id in known_ids) for result in turn.results]
        if turn.reminder:
            parts.append({"text": turn.reminder})
        contents += [*turn.reply.native, {"role": "user", "parts": parts}]
    body["contents"] += contents
    return contents


def thinking(model: str, effort: Effort) -> Document:
    """Write the `thinkingConfig` for an effort.

    Gemini 2 takes a budget, and later models a level. Few have a level above high, so that is the most.
    """
    level = effort if effort in THINKING_BUDGETS else "high"
    if model.startswith("gemini-2") or level == "none":
        return {"thinkingBudget": THINKING_BUDGETS[level]}
    return {"thinkingLevel": level.upper()}


def _response(result: ToolResult, *, has_id: bool) -> Document:
    """Write a call's result. If Google gave the call no id, it matches them by their order."""
    response = {"name": result.call.name, "response": {"error" if result.is_error else "output": result.text}}
    return {"functionResponse": response | {"id": result.call.id} if has_id else response}


def _content(message: Message) -> Document:
    parts: list[Document] = [{"text": message.text}]
    for file in message.attachments:
        parts.append({"inlineData": {"mimeType": file.media_type, "data": file.base64}})
    return {"role": "model" if message.role == "assistant" else "user", "parts": parts}
