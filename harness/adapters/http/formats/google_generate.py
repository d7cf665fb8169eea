"""Google's generateContent."""

import re

from harness.adapters.http.exchange import Document, count_at, dig, name_at, objects_at, text_at
from harness.adapters.http.formats import base
from harness.adapters.http.formats.base import ApiFormat, CappedRequest, ParsedReply, RequestLimits
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Effort, Link, Provider
from harness.adapters.messages import Message, ModelReply, ModelRequest
from harness.errors import TransientError
from harness.ledger.accounts import Usage
from harness.spend.prices import TokenCeiling

_MODELS = r"/v1(?:alpha|beta)?/models"
_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}


class Generate(ApiFormat):
    paid = re.compile(_MODELS + r"/([\w.-]+):(?:generateContent|streamGenerateContent)")
    counting = re.compile(_MODELS + r"/[\w.-]+:countTokens")

    def bound(self, path: str, body: Document, terms: RequestLimits, provider: Provider) -> CappedRequest:
        settings = _in_camel_case(base.table_at(_in_camel_case(body), "generationConfig"))
        base.require_among(body, "serviceTier", "standard", "flex")
        if settings.get("responseModalities") not in (None, ["TEXT"]):
            raise base.unbounded("a reply that is not text")
        for tool in base.tools_in(body):  # no field limits the number of searches
            if others := [name for name in _in_camel_case(tool) if name != "functionDeclarations"]:
                raise base.unbounded(f"the tool {others[0]}")
        lowered = base.clamp(settings, "maxOutputTokens", terms.output_limit)
        output = settings["maxOutputTokens"] * (base.whole_number(settings, "candidateCount") or 1)
        named = self.paid.match(path)
        assert named
        return CappedRequest(
            named[1], TokenCeiling(measure_prompt(body), output), _effort_in(settings), lowered
        )

    def _fold(self, events: list[Document]) -> Document:
        whole = {key: value for event in events for key, value in event.items()}
        candidates = [candidate for event in events for candidate in objects_at(event, "candidates")[:1]]
        finish = next(filter(None, (candidate.get("finishReason") for candidate in candidates)), None)
        if not finish and not dig(whole, "promptFeedback", "blockReason"):
            return {"error": whole.get("error") or "the stream ended early"}
        parts = [part for candidate in candidates for part in objects_at(candidate, "content", "parts")]
        return whole | {"candidates": [{"content": {"parts": parts}, "finishReason": finish}]}

    def _receipt(self, document: Document) -> ParsedReply:
        def count(kind: str) -> int:
            return count_at(document, "usageMetadata", f"{kind}TokenCount") or 0

        prompt = count("prompt") + count("toolUsePrompt")
        output = count("candidates") + count("thoughts")
        usage = (
            Usage(prompt, max(output, count("total") - prompt), count("cachedContent")) if prompt else None
        )
        return ParsedReply(usage, name_at(document, "modelVersion"), name_at(document, "responseId"))

    def _reply(self, document: Document) -> ModelReply:
        candidate = dig(document, "candidates", 0)
        finish = name_at(candidate, "finishReason") or name_at(document, "promptFeedback", "blockReason")
        if finish not in (None, "STOP", "MAX_TOKENS"):
            raise TransientError(f"the reply ended with {finish}")
        parts = [part for part in objects_at(candidate, "content", "parts") if not part.get("thought")]
        text = "".join(text_at(p, "text") for p in parts)
        calls = any("functionCall" in p for p in parts)
        return base.text_reply(text, truncated=finish == "MAX_TOKENS", calls_tools=calls)


GENERATE = Generate()


def path_for(model: str) -> str:
    return f"/v1beta/models/{model}:generateContent"


def request(link: Link, query: ModelRequest) -> Document:
    settings: Document = {"thinkingConfig": thinking(link.model, link.effort)} if link.effort else {}
    if query.schema:
        settings |= {"responseMimeType": "application/json", "responseJsonSchema": query.schema}
    return {
        "systemInstruction": {"parts": [{"text": query.system}]},
        "contents": [_content(message) for message in query.messages],
        "generationConfig": settings,
    }


def _content(message: Message) -> Document:
    parts: list[Document] = [{"text": message.text}]
    parts += [
        {"inlineData": {"mimeType": file.media_type, "data": file.base64}} for file in message.attachments
    ]
    return {"role": "model" if message.role == "assistant" else "user", "parts": parts}


def thinking(model: str, effort: Effort) -> Document:
    """Gemini 2 takes a budget, and later models a level. Few have a level above high, so that is the most."""
    level = effort if effort in _BUDGETS else "high"
    if model.startswith("gemini-2") or level == "none":
        return {"thinkingBudget": _BUDGETS[level]}
    return {"thinkingLevel": level.upper()}


def _effort_in(settings: Document) -> str | None:
    budget = dig(settings, "thinkingConfig", "thinkingBudget")
    by_budget = next((effort for effort, tokens in _BUDGETS.items() if tokens == budget), None)
    return text_at(settings, "thinkingConfig", "thinkingLevel").lower() or by_budget


def _in_camel_case(table: Document) -> Document:
    """The API takes either spelling of a field, so a limit could hide under the other."""
    for name in list(table):
        table[re.sub(r"_([a-z])", lambda found: found[1].upper(), name)] = table.pop(name)
    return table
