"""Reading replies in Google's generateContent format."""

from typing import Any

from pydantic import ConfigDict, Field

from harness.adapters.documents import Document, count_at, dig, name_at, objects_at
from harness.adapters.http.formats.reading import (
    STREAM_ENDED_EARLY,
    BillingInfo,
    ResponseModel,
    StreamReplyReader,
    refusal_reply,
    text_reply,
)
from harness.adapters.http.formats.turns import arguments_object, note_for, read_calls, turn_reply
from harness.adapters.messages import ModelReply
from harness.errors import BadRequestError, TransientError
from harness.ledger.accounts import Usage
from harness.text import one_line

# The finish reasons that a content filter gives.
_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION")
# What Google takes in place of a signature.
_NO_SIGNATURE = "skip_thought_signature_validator"


class _GoogleFunctionCall(ResponseModel):
    model_config = ConfigDict(extra="allow")

    id: str | None = None
    name: str | None = None
    args: Any = None


class _GooglePart(ResponseModel):
    """A part of the reply. With tools every field goes back, known or not."""

    model_config = ConfigDict(extra="allow")

    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = Field(default=None, alias="thoughtSignature")
    function_call: _GoogleFunctionCall | None = Field(default=None, alias="functionCall")


class _GoogleContent(ResponseModel):
    parts: list[_GooglePart] | None = None


class _GoogleCandidate(ResponseModel):
    content: _GoogleContent | None = None
    finish_reason: str | None = Field(default=None, alias="finishReason")


class _PromptFeedback(ResponseModel):
    block_reason: str | None = Field(default=None, alias="blockReason")


class _GoogleReply(ResponseModel):
    """A whole reply, or one event of a stream. Only its first candidate is used."""

    candidates: list[_GoogleCandidate] | None = None
    prompt_feedback: _PromptFeedback | None = Field(default=None, alias="promptFeedback")

    @property
    def parts(self) -> list[_GooglePart]:
        content = self.candidates[0].content if self.candidates else None
        return content.parts if content and content.parts else []

    @property
    def finish_reason(self) -> str | None:
        return self.candidates[0].finish_reason if self.candidates else None

    @property
    def block_reason(self) -> str | None:
        """Why the prompt was blocked, if it was."""
        return self.prompt_feedback.block_reason if self.prompt_feedback else None


class GenerateReader(StreamReplyReader):
    """Reads a generateContent response."""

    def generation_id_in(self, event: Document) -> str | None:
        return name_at(event, "responseId")

    def has_answer_text(self, event: Document) -> bool:
        parts = objects_at(event, "candidates", 0, "content", "parts")
        return any(part.get("text") and not part.get("thought") for part in parts)

    def _read_billing(self, document: Document) -> BillingInfo:
        return BillingInfo(
            usage=_read_usage(document.get("usageMetadata")),
            model=name_at(document, "modelVersion"),
            generation_id=name_at(document, "responseId"),
        )

    def _read_whole(self, document: Document) -> ModelReply:
        return self._read_stream([document])

    def _summarise_stream(self, events: list[Document]) -> Document:
        summary: Document = {}
        for event in events:
            summary |= event
        first_candidates = [
            candidate for event in events for candidate in objects_at(event, "candidates")[:1]
        ]
        finished = any(candidate.get("finishReason") for candidate in first_candidates)
        if not finished and not dig(summary, "promptFeedback", "blockReason"):
            return {"error": summary.get("error") or STREAM_ENDED_EARLY}
        return summary

    def _read_stream(self, events: list[Document]) -> ModelReply:
        chunks = [_GoogleReply.model_validate(event) for event in events]
        if block_reason := next((chunk.block_reason for chunk in chunks if chunk.block_reason), None):
            return refusal_reply(f"the prompt was blocked for {block_reason}")
        parts = [part for chunk in chunks for part in chunk.parts]
        finish_reason = next((chunk.finish_reason for chunk in chunks if chunk.finish_reason), None)
        return (_to_turn if self.has_tools else _to_reply)(parts, finish_reason)


def _to_turn(parts: list[_GooglePart], finish_reason: str | None) -> ModelReply:
    if finish_reason == "MISSING_THOUGHT_SIGNATURE":
        raise BadRequestError(f"the reply ended with {finish_reason}")
    has_malformed_call = finish_reason == "MALFORMED_FUNCTION_CALL"
    if finish_reason not in (None, "STOP", "MAX_TOKENS") and not has_malformed_call:
        return _to_reply(parts, finish_reason)
    truncated = finish_reason == "MAX_TOKENS"
    functions = [part.function_call for part in parts if part.function_call]
    calls = read_calls((function.id, function.name, function.args) for function in functions)
    text = "".join(part.text or "" for part in parts if not part.thought)

    for function, call in zip(functions, calls, strict=True):
        function.name = call.name
        if function.id:
            function.id = call.id
        if function.args is not None:
            function.args = arguments_object(call)
    if truncated and calls and not any(part.thought_signature for part in parts):
        next(part for part in parts if part.function_call).thought_signature = _NO_SIGNATURE
    written = (part.model_dump(by_alias=True, exclude_unset=True) for part in parts)
    kept = [part for part in written if any(part.values())]  # a stream ends with an empty part
    if not (calls or text.strip()):
        kept.append({"text": note_for(truncated=truncated, has_malformed_call=has_malformed_call)})
    native = [{"role": "model", "parts": kept}]
    return turn_reply(text, calls, native, truncated=truncated, has_malformed_call=has_malformed_call)


def _to_reply(parts: list[_GooglePart], finish_reason: str | None) -> ModelReply:
    if finish_reason in _FILTERED:
        return refusal_reply(f"the reply ended with {finish_reason}")
    if finish_reason and finish_reason not in ("STOP", "MAX_TOKENS"):
        raise TransientError(f"the reply ended with {one_line(finish_reason)}")
    answer_parts = [part for part in parts if not part.thought]
    return text_reply(
        "".join(part.text or "" for part in answer_parts),
        truncated=finish_reason == "MAX_TOKENS",
        calls_tools=any(part.function_call for part in answer_parts),
    )


def _read_usage(usage: object) -> Usage | None:
    def count(name: str) -> int:
        return count_at(usage, name) or 0

    input_tokens = count("promptTokenCount") + count("toolUsePromptTokenCount")
    if not input_tokens:
        return None
    output_tokens = count("candidatesTokenCount") + count("thoughtsTokenCount")
    return Usage(
        input_tokens=input_tokens,
        output_tokens=max(output_tokens, count("totalTokenCount") - input_tokens),
        cache_read_tokens=count("cachedContentTokenCount"),
    )
