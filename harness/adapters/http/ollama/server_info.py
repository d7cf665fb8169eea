"""Asking a server, at no cost, whether it is Ollama, which version it is, and how large a context is."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.adapters.documents import count_at, dig, objects_at, text_at
from harness.adapters.http.client import ProviderClient, ProviderRequest
from harness.adapters.http.errors import error_for
from harness.adapters.http.exchange import Exchange
from harness.adapters.http.formats.prompt_size import as_json
from harness.errors import TransientError, UnavailableError

_FRONT_PAGE = b"Ollama is running"
_FIRST_VERSION_TO_REFUSE = (0, 12, 6)


@dataclass(frozen=True)
class OllamaVersion:
    """The version that an Ollama server reports."""

    text: str

    @property
    def can_refuse(self) -> bool:
        """Whether this version can be told to refuse a long prompt, with `truncate` and `shift`.

        A build from source reports 0.0.0, and is not relied on.
        """
        numbers = re.findall(r"\d{1,9}", self.text)[:3]
        return tuple(map(int, numbers)) >= _FIRST_VERSION_TO_REFUSE


@dataclass(frozen=True)
class _Weights:
    """What Ollama tells of a model's weights."""

    file: str | None
    context: int | None
    """The largest context that the weights were trained for."""


class ServerInfo:
    """Reads the free pages of a server that may be Ollama. It may be anything, so no shape is trusted."""

    def __init__(self, client: ProviderClient, base_url: str) -> None:
        self._client = client
        self.root = "/../" if base_url.endswith("/v1") else "/"
        """The path from the base URL to the server's front page."""
        self._weights: dict[str, _Weights] = {}

    async def detect_ollama(self, models_path: str, seconds: float) -> OllamaVersion | None:
        """Return Ollama's version, or None if the server is something else. Raises if it cannot be told.

        A proxy may hide any one page, so three are read.
        """
        front_page, version_page, models_page = await asyncio.gather(
            self._try_get(self.root, seconds),
            self._try_get(f"{self.root}api/version", seconds),
            self._try_get(models_path, seconds),
        )
        version = _version_in(version_page)
        models = objects_at(models_page.document, "data")
        says_it_is_ollama = front_page.body == _FRONT_PAGE or from_ollamas_library(models)
        # Ollama lists every model with its tag. Servers that only copy its API do not.
        all_tagged = bool(models) and all(":" in text_at(model, "id") for model in models)
        looks_like_ollama = says_it_is_ollama or all_tagged

        if version and (looks_like_ollama or front_page.status != 200):
            return OllamaVersion(version)
        nothing_known = _failed_for_now(front_page) and not models
        if _failed_for_now(version_page) and (looks_like_ollama or nothing_known):
            if not version_page.possibly_sent:
                # Try once more, so that the error says why the server cannot be reached.
                await self._client.send(ProviderRequest(self.root), Exchange(), seconds=seconds)
            raise TransientError(
                f"{version_page.url} failed, so the server may be an Ollama that would cut the prompt: "
                "have that address answer, with 404 if it is another server"
            )
        if says_it_is_ollama:
            raise UnavailableError(
                "the server is Ollama, which cuts long prompts, "
                f"and {version_page.url} gave HTTP {version_page.status}: "
                "have its proxy pass on /api/version, /api/chat, /api/ps and /api/show"
            )
        return None

    async def context_of(self, model: str) -> int | None:
        """Return the context, in tokens, that a model is loaded with. None if Ollama does not say."""
        exchange = await self._client.get(f"{self.root}api/ps")
        for loaded in objects_at(exchange.document, "models"):
            context = count_at(loaded, "context_length")
            if context and await self._is_loaded_as(model, text_at(loaded, "name")):
                # Some versions list the context that was asked for, and use the model's own if it is smaller.
                weights = await self._weights_of(model)
                return min(context, weights.context or context)
        return None

    async def _is_loaded_as(self, model: str, loaded_name: str) -> bool:
        """Whether a loaded model is this one.

        Models with the same weights are loaded once, and listed under the name that came first.
        """
        if loaded_name.lower() in (model.lower(), f"{model.lower()}:latest"):
            return True
        weights = await self._weights_of(model)
        loaded_weights = await self._weights_of(loaded_name)
        return weights.file is not None and weights.file == loaded_weights.file

    async def _weights_of(self, model: str) -> _Weights:
        if model in self._weights:
            return self._weights[model]
        request = ProviderRequest(f"{self.root}api/show", as_json({"model": model}))
        exchange = await self._client.send_free(request)
        from_line = re.search("^FROM (.+)", text_at(exchange.document, "modelfile"), re.MULTILINE)
        model_info = exchange.document.get("model_info")
        architecture = text_at(model_info, "general.architecture")
        weights = _Weights(
            file=from_line[1] if from_line else None,
            context=count_at(model_info, f"{architecture}.context_length"),
        )
        if not exchange.refused:
            self._weights[model] = weights
        return weights

    async def _try_get(self, path: str, seconds: float) -> Exchange:
        """Fetch a page. If the exchange breaks, the result has no status and no body."""
        exchange = Exchange()
        try:
            await self._client.send(ProviderRequest(path), exchange, seconds=seconds)
        except TransientError:
            return Exchange(url=exchange.url, possibly_sent=exchange.possibly_sent)
        return exchange


def from_ollamas_library(models: Sequence[object]) -> bool:
    """Whether a list of models, in OpenAI's format, has one that Ollama pulled or made."""
    return any(dig(model, "owned_by") == "library" for model in models)


def _version_in(page: Exchange) -> str:
    """Return the version on a page that holds nothing else, as Ollama's does."""
    return text_at(page.document, "version") if list(page.document) == ["version"] else ""


def _failed_for_now(page: Exchange) -> bool:
    """Whether a page failed in a way that may pass, so that it says nothing about the server."""
    if page.status is None:
        return True
    if not page.refused or page.status == 501:  # a server with no GET at all answers 501
        return False
    return isinstance(error_for(page), TransientError)
