"""Writing our own requests in Ollama's chat format."""

from harness.adapters.documents import Document
from harness.adapters.http.formats.turns import function_of
from harness.adapters.links import Link
from harness.adapters.messages import ModelRequest, ToolResult
from harness.errors import UnavailableError

# The efforts for which Ollama has another word.
_THINK_VALUES = {"none": False, "minimal": "low", "xhigh": "max"}


def write_request(link: Link, request: ModelRequest) -> Document:
    """Write a request's body, with its output limit, telling Ollama to cut nothing from the prompt."""
    for file in request.attachments:
        if not file.media_type.startswith("image/"):
            raise unsupported_error(file.media_type)
    messages: list[Document] = [{"role": "system", "content": request.system}]
    for message in request.messages:
        images = [file.base64 for file in message.attachments]
        messages.append({"role": message.role, "content": message.text, "images": images})
    for turn in request.turns:
        messages += turn.reply.native
        messages += [_result(result) for result in turn.results]
        if turn.reminder:
            messages.append({"role": "user", "content": turn.reminder})
    body: Document = {
        "model": link.model,
        "messages": messages,
        "options": {"num_predict": request.max_output_tokens},
        "stream": True,
        "truncate": False,
        "shift": False,  # or Ollama would drop the prompt's start to make room for the reply
    }
    if link.context_tokens:
        body["options"]["num_ctx"] = link.context_tokens
    if request.tools:
        body["tools"] = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
    elif request.schema:
        body["format"] = request.schema
    return body | think_field(link.effort)


def _result(result: ToolResult) -> Document:
    call = result.call
    return {"role": "tool", "content": result.text, "tool_name": call.name, "tool_call_id": call.id}


def think_field(effort: str | None) -> Document:
    """Write the field that asks for this effort. With no effort there is no field."""
    if not effort:
        return {}
    return {"think": _THINK_VALUES.get(effort, effort)}


def unsupported_error(what: str) -> UnavailableError:
    """Make the error for a part of a prompt that Ollama cannot take."""
    return UnavailableError(f"Ollama takes text and images, and not {what}")
