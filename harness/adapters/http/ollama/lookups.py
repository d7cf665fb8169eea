"""What a server tells at no cost: whether it is Ollama, which version, and a model's context."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.errors import refusal
from harness.adapters.http.exchange import Exchange, count_at, dig, objects_at, text_at
from harness.adapters.http.formats.prompt_size import as_json
from harness.errors import TransientError, UnavailableError

_GREETING = b"Ollama is running"
_FIRST_TO_REFUSE = (0, 12, 6)
_NO_PAGES = 501


@dataclass(frozen=True)
class Ollama:
    version: str

    @property
    def can_refuse(self) -> bool:
        """Whether it heeds `truncate` and `shift`. A build from source says 0.0.0, and is not relied on."""
        return tuple(map(int, re.findall(r"\d{1,9}", self.version)[:3])) >= _FIRST_TO_REFUSE


@dataclass(frozen=True)
class _Weights:
    file: str | None
    context: int | None
    """The most that they were trained for."""


class Lookups:
    def __init__(self, transport: ProviderClient, base_url: str) -> None:
        self._transport = transport
        self.root = "/../" if base_url.endswith("/v1") else "/"
        """The path from the base URL to the server's front page."""
        self._weights: dict[str, _Weights] = {}

    async def recognise(self, listing_path: str, seconds: float) -> Ollama | None:
        """None for another server. A proxy may hide any one page, so three are read."""
        paths = (self.root, f"{self.root}api/version", listing_path)
        front, about, listing = await asyncio.gather(*(self._read(path, seconds) for path in paths))
        version = text_at(about.document, "version") if list(about.document) == ["version"] else ""
        models = objects_at(listing.document, "data")
        # Ollama lists every model with its tag. Servers that only copy its API do not.
        tagged = bool(models) and all(":" in text_at(model, "id") for model in models)
        named = front.body == _GREETING or from_ollamas_library(models)
        if version and (named or tagged or front.status != 200):
            return Ollama(version)
        if _failed(about) and (named or tagged or (_failed(front) and not models)):
            if not about.sent:
                await self._transport.send(
                    Exchange(), ProviderRequest(self.root), seconds
                )  # to raise the cause
            raise TransientError(
                f"{about.url} failed, so the server may be an Ollama that would cut the prompt: "
                "have that address answer, with 404 if it is another server"
            )
        if named:
            raise UnavailableError(
                f"the server is Ollama, which cuts long prompts, and {about.url} gave HTTP {about.status}: "
                "have its proxy pass on /api/version, /api/chat, /api/ps and /api/show"
            )
        return None

    async def context_of(self, model: str) -> int | None:
        """In tokens, as the model is loaded now. None if it is not loaded, or Ollama does not say."""
        running = objects_at((await self._transport.get(f"{self.root}api/ps")).document, "models")
        for loaded in running:
            context = count_at(loaded, "context_length")
            if context and await self._are_one(model, text_at(loaded, "name")):
                # Some versions list the context that was asked for, and use the model's own if it is smaller.
                return min(context, (await self._weights_of(model)).context or context)
        return None

    async def _are_one(self, model: str, loaded: str) -> bool:
        """Models with the same weights are loaded once, and listed under the name that came first."""
        if loaded.lower() in (model.lower(), f"{model.lower()}:latest"):
            return True
        ours = await self._weights_of(model)
        theirs = await self._weights_of(loaded)
        return ours.file is not None and ours.file == theirs.file

    async def _weights_of(self, model: str) -> _Weights:
        if known := self._weights.get(model):
            return known
        shown = await self._transport.look_up(
            ProviderRequest(f"{self.root}api/show", as_json({"model": model}))
        )
        source = re.search("^FROM (.+)", text_at(shown.document, "modelfile"), re.MULTILINE)
        facts = shown.document.get("model_info")
        context = count_at(facts, f"{text_at(facts, 'general.architecture')}.context_length")
        weights = _Weights(source[1] if source else None, context)
        if not shown.refused:
            self._weights[model] = weights
        return weights

    async def _read(self, path: str, seconds: float) -> Exchange:
        """One that broke has no status."""
        exchange = Exchange()
        with suppress(TransientError):
            await self._transport.send(exchange, ProviderRequest(path), seconds)
            return exchange
        return Exchange(exchange.url, exchange.sent)


def from_ollamas_library(models: list[Any]) -> bool:
    """Whether a list of models, in OpenAI's format, has one that Ollama pulled or made."""
    return any(dig(model, "owned_by") == "library" for model in models)


def _failed(page: Exchange) -> bool:
    """Whether it may say something else when it is asked again."""
    if page.status is None:
        return True
    return page.refused and page.status != _NO_PAGES and isinstance(refusal(page), TransientError)
