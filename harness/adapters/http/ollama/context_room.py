"""Measuring the room that a prompt leaves in Ollama's context, by having Ollama read it first."""

from collections.abc import Awaitable, Callable

from harness.adapters.http.errors import says_too_long
from harness.adapters.http.exchange import Document, Exchange, count_at
from harness.adapters.http.formats.ollama_chat import READER, too_long
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.ollama.lookups import Lookups, Ollama
from harness.errors import TransientError, UnavailableError

# For what a template may add to the real request, such as its switch for thinking.
_SPARE_TOKENS = 32

Buy = Callable[[Document, int], Awaitable[Exchange]]
"""Sends a body to /api/chat through the gate. It is also told how many bytes of the body are padding."""


async def room_for_reply(ollama: Ollama, lookups: Lookups, buy: Buy, prompt: Document, wanted: int) -> int:
    """The longest reply, up to `wanted`, that pushes none of the prompt out. Raises if there is no room."""
    options = prompt.get("options", {}) | {"num_predict": 1}
    trial: Document = prompt | {"options": options, "stream": False, "truncate": False}
    if not ollama.can_refuse:
        trial["messages"] = _with_nothing_to_drop(trial["messages"])
    exchange = await buy(trial, 0)
    if exchange.status == 400 and "think" in trial and not says_too_long(exchange):
        del trial["think"]  # Ollama's other routes overlook an effort that the model does not have
        exchange = await buy(trial, 0)
    read = _tokens_read(exchange)
    if exchange.document.get("remote_host") or trial["model"].endswith((":cloud", "-cloud")):
        return wanted  # the model runs elsewhere, with its whole context
    if context := await lookups.context_of(trial["model"]):
        if (room := context - read - _SPARE_TOKENS) <= 0:
            raise too_long(f"it fills all {context:,} tokens")
        return min(room, wanted)
    if not ollama.can_refuse:
        raise UnavailableError(
            f"Ollama {ollama.version} cuts long prompts, and did not tell its context: "
            "upgrade it to 0.12.6 or later"
        )
    return await _room_by_padding(buy, trial, wanted)


async def _room_by_padding(buy: Buy, trial: Document, wanted: int) -> int:
    """For a model that is no longer loaded. A trial that does not fit is refused before it is read."""
    while wanted:
        padding = " x" * (wanted + _SPARE_TOKENS)  # no token holds two of these words
        messages = [*trial["messages"], {"role": "user", "content": padding}]
        exchange = await buy(trial | {"messages": messages}, len(padding))
        if not (exchange.refused and says_too_long(exchange)):
            _tokens_read(exchange)
            return wanted
        wanted //= 2
    raise too_long("it leaves no room for a reply")


def _tokens_read(exchange: Exchange) -> int:
    if exchange.refused:
        READER.reply(exchange)  # raises the refusal, with its cause
    if not (read := count_at(exchange.document, "prompt_eval_count")):
        raise TransientError("Ollama did not count the prompt, so it may not fit")
    return read


def _with_nothing_to_drop(messages: list[Document]) -> list[Document]:
    """The turns as one message, which takes more tokens than they do.

    An old Ollama drops early turns with no trace. One message it can only cut to the context's exact size.
    """
    turns = [message for message in messages if message["role"] != "system"]
    if len(turns) < 2:
        return messages
    images = [image for turn in turns for image in turn.get("images", ())]
    texts = [as_json({k: v for k, v in turn.items() if v and k != "images"}).decode() for turn in turns]
    system = [message for message in messages if message["role"] == "system"]
    return [*system, {"role": "user", "content": "\n".join(texts), "images": images}]
