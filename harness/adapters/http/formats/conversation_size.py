"""Finding a ceiling on the prompt tokens of a conversation's next turn.

A token for each byte is several times too many for a long history. The provider has counted all but the end
of it, so the ceiling is that count, plus a token for each new byte, plus a margin.
"""

from dataclasses import replace

from pydantic_core import to_json

from harness.adapters.documents import Document
from harness.adapters.http.formats.prompt_size import HIDDEN_TOKENS, as_json
from harness.adapters.messages import ModelRequest, PastTurn
from harness.ledger.accounts import Usage
from harness.spend.prices import TokenCeiling

# For a history that a template writes a little differently once more follows it.
_DRIFT = 0.03
# What a template puts around one result.
_TOKENS_AROUND_RESULT = 64
# Prose and code take 3 to 5 bytes for a token. A count that implies more has left something out.
_MOST_BYTES_PER_TOKEN = 6


def with_turns(
    opening: TokenCeiling, request: ModelRequest, written: list[Document], *, is_same_host: bool = True
) -> TokenCeiling:
    """Raise the ceiling of a request's opening to cover its turns, which are sent as `written`.

    The last reply is allowed for again, since a server may leave its reasoning out of the count. Another host
    of the model may keep the reasoning that this one dropped from any reply, and write the tools otherwise.
    """
    if not request.turns:
        return opening
    last = request.turns[-1]
    if last.reply.tokens is None:
        tokens = opening.prompt.tokens + len(as_json({"turns": written}))
        tokens += _TOKENS_AROUND_RESULT * sum(len(turn.results) for turn in request.turns)
    else:
        tokens = int(last.reply.tokens * (1 + _DRIFT)) + _result_tokens(last) + HIDDEN_TOKENS
        in_doubt = [last] if is_same_host else request.turns
        tokens += sum(min(turn.reply_bytes, opening.output_tokens) for turn in in_doubt)
        if not is_same_host:
            tokens += sum(tool.size for tool in request.tools)
    return replace(opening, prompt=replace(opening.prompt, tokens=tokens))


def counted_tokens(request: ModelRequest, usage: Usage | None) -> int | None:
    """The tokens of a request and its reply, or None if the provider's count cannot be relied on.

    Some servers count only the part of a prompt that was not in their cache.
    """
    if usage is None:
        return None
    prompt_tokens = usage.input_tokens
    cached_tokens = usage.cache_read_tokens + usage.cache_write_tokens
    if cached_tokens > prompt_tokens:
        prompt_tokens += cached_tokens
    if prompt_tokens * _MOST_BYTES_PER_TOKEN < request.own_text_bytes:
        return None
    if request.turns and not cached_tokens:
        last = request.turns[-1]
        may_be_only_the_end = prompt_tokens <= last.reply_bytes + _result_tokens(last)
        if may_be_only_the_end:
            if last.reply.tokens is None:
                return None
            prompt_tokens += last.reply.tokens
    return prompt_tokens + usage.output_tokens


def _result_tokens(turn: PastTurn) -> int:
    """The most tokens that a turn's results and reminder take. Some templates write them as JSON."""
    texts = [(result.call.id, result.call.name, result.text) for result in turn.results]
    return len(to_json([texts, turn.reminder])) + _TOKENS_AROUND_RESULT * len(texts)
