"""Measuring how much of Ollama's context a prompt leaves for the reply.

Ollama has no route that counts tokens. So it is sent a trial: the same prompt, with a reply of one token.
"""

from collections.abc import Awaitable, Callable

from harness.adapters.documents import Document, count_at
from harness.adapters.http.errors import says_too_long
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.ollama_chat.reply import OLLAMA_READER, too_long_error
from harness.adapters.http.formats.prompt_size import as_json
from harness.adapters.http.ollama.server_info import OllamaVersion, ServerInfo
from harness.errors import TransientError, UnavailableError

# For what a template may add to the real request, such as its switch for thinking.
_SPARE_TOKENS = 32
_NO_PADDING = 0

TrialSender = Callable[[Document, int], Awaitable[Exchange]]
"""Sends a body to /api/chat through the gate. It is also told how many bytes of the body are padding."""


async def room_for_reply(
    prompt: Document,
    *,
    wanted_tokens: int,
    version: OllamaVersion,
    server: ServerInfo,
    send_trial: TrialSender,
) -> int:
    """Return the longest reply, up to `wanted_tokens`, that pushes none of the prompt out of the context.

    Raises `PromptTooLongError` if there is no room.
    """
    trial = _as_trial(prompt, version)
    exchange = await send_trial(trial, _NO_PADDING)
    if exchange.status == 400 and "think" in trial and not says_too_long(exchange):
        del trial["think"]  # Ollama's other routes overlook an effort that the model does not have
        exchange = await send_trial(trial, _NO_PADDING)
    prompt_tokens = _prompt_tokens(exchange)

    if exchange.document.get("remote_host") or trial["model"].endswith((":cloud", "-cloud")):
        return wanted_tokens  # the model runs elsewhere, with its whole context
    if context := await server.context_of(trial["model"]):
        room = context - prompt_tokens - _SPARE_TOKENS
        if room <= 0:
            raise too_long_error(f"it fills all {context:,} tokens")
        return min(room, wanted_tokens)
    if not version.can_refuse:
        raise UnavailableError(
            f"Ollama {version.text} cuts long prompts, and did not tell its context: "
            "upgrade it to 0.12.6 or later"
        )
    return await _room_by_padding(trial, wanted_tokens, send_trial)


def _as_trial(prompt: Document, version: OllamaVersion) -> Document:
    options = prompt.get("options", {}) | {"num_predict": 1}
    trial: Document = prompt | {"options": options, "stream": False, "truncate": False}
    if not version.can_refuse:
        trial["messages"] = _merge_turns(trial["messages"])
    return trial


async def _room_by_padding(trial: Document, wanted_tokens: int, send_trial: TrialSender) -> int:
    """Find the room by padding the prompt, and halving the padding until it fits.

    This is for a model that is no longer loaded. A trial that does not fit is refused before it is read.
    """
    room = wanted_tokens
    while room:
        padding = " x" * (room + _SPARE_TOKENS)  # no token holds two of these words
        messages = [*trial["messages"], {"role": "user", "content": padding}]
        exchange = await send_trial(trial | {"messages": messages}, len(padding))
        if not (exchange.refused and says_too_long(exchange)):
            _prompt_tokens(exchange)  # raises for any other failure
            return room
        room //= 2
    raise too_long_error("it leaves no room for a reply")


def _prompt_tokens(exchange: Exchange) -> int:
    """Return the tokens that Ollama counted in a trial's prompt, or raise if the trial failed."""
    if exchange.refused:
        OLLAMA_READER.read_reply(exchange)  # raises the error, with its cause
    tokens = count_at(exchange.document, "prompt_eval_count")
    if not tokens:
        raise TransientError("Ollama did not count the prompt, so it may not fit")
    return tokens


def _merge_turns(messages: list[Document]) -> list[Document]:
    """Join a conversation's turns into one message, which takes more tokens than they do.

    An old Ollama drops early turns with no trace. It can cut a single message only to the exact size of the
    context, which shows in the count.
    """
    turns = [message for message in messages if message["role"] != "system"]
    if len(turns) < 2:
        return messages
    system_messages = [message for message in messages if message["role"] == "system"]
    text = "\n".join(_turn_as_text(turn) for turn in turns)
    images = [image for turn in turns for image in turn.get("images", ())]
    return [*system_messages, {"role": "user", "content": text, "images": images}]


def _turn_as_text(turn: Document) -> str:
    fields = {name: value for name, value in turn.items() if value and name != "images"}
    return as_json(fields).decode()
