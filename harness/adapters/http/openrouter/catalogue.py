"""Fetching and caching OpenRouter's live list of models, and the endpoints of those that we use."""

import asyncio
import math
from datetime import date
from urllib.parse import quote

from pydantic import ValidationError

from harness.adapters.documents import Document, text_at
from harness.adapters.http.client import ProviderClient
from harness.adapters.http.errors import error_for
from harness.adapters.http.formats.reading import ResponseModel
from harness.adapters.http.ollama.server_info import from_ollamas_library
from harness.adapters.http.openrouter.endpoints import CatalogueModel, Endpoint
from harness.config import problems
from harness.errors import LinkError, TransientError, UnavailableError
from harness.events.stream import warn

_FRESH_SECONDS = 3600
_RETRY_SECONDS = 300


class _ReasoningSupport(ResponseModel):
    mandatory: bool | None = None


class _TopProvider(ResponseModel):
    max_completion_tokens: int | None = None


class _ModelListEntry(ResponseModel):
    canonical_slug: str | None = None
    reasoning: _ReasoningSupport | None = None
    top_provider: _TopProvider | None = None


class _EndpointsPage(ResponseModel):
    endpoints: list[Endpoint] | None = None


class Catalogue:
    """OpenRouter's models and prices, fetched when first needed and again after an hour."""

    def __init__(self, client: ProviderClient) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._expires_at = -math.inf
        # An entry is validated only when it is used, so that a broken one spoils no other model.
        self._entries: dict[str, Document] = {}
        self._models: dict[str, CatalogueModel] = {}

    def expire(self) -> None:
        """Make the next look-up fetch the catalogue again."""
        self._expires_at = -math.inf

    async def find(self, model: str) -> CatalogueModel | None:
        """Return a model with its endpoints, or None if OpenRouter does not list it."""
        async with self._lock:
            if asyncio.get_running_loop().time() >= self._expires_at:
                await self._refresh()
            if model in self._entries and model not in self._models:
                self._models[model] = await self._fetch_model(model)
            return self._models.get(model)

    async def _refresh(self) -> None:
        """Fetch the list, and each model in use. Whatever cannot be fetched keeps its old prices."""
        failure = None
        try:
            self._entries = await self._fetch_entries()
        except LinkError as error:
            if not self._models:
                raise
            failure = error
        else:
            self._models = {name: model for name, model in self._models.items() if name in self._entries}
            for name in self._models:
                try:
                    self._models[name] = await self._fetch_model(name)
                except LinkError as error:
                    failure = error
        if failure:
            # Old prices are safe to go on with, since each request carries them as its max_price.
            warn("the catalogue was not refreshed", detail=str(failure))
        self._expires_at = asyncio.get_running_loop().time() + (_RETRY_SECONDS if failure else _FRESH_SECONDS)

    async def _fetch_entries(self) -> dict[str, Document]:
        entries = await self._fetch_data("/models")
        if not isinstance(entries, list):
            raise TransientError("the catalogue is not a list of models")
        if self._models and not entries:
            raise TransientError("the catalogue is empty")
        if from_ollamas_library(entries):
            raise UnavailableError(
                'the server is Ollama, which would cut long prompts: give it a provider with api = "openai"'
            )
        return {text_at(entry, "id"): entry for entry in entries if isinstance(entry, dict)}

    async def _fetch_model(self, model: str) -> CatalogueModel:
        endpoints_page = await self._fetch_data(f"/models/{quote(model, safe='/:')}/endpoints")
        try:
            return _read_model(model, self._entries[model], endpoints_page)
        except ValidationError as error:
            raise UnavailableError(f"its catalogue entry cannot be read: {problems(error)[0]}") from error

    async def _fetch_data(self, path: str) -> object:
        """Fetch a page's `data` field. A page that is not there gives None."""
        exchange = await self._client.get(path)
        if exchange.refused and exchange.status != 404:
            raise error_for(exchange)
        return exchange.document.get("data")


def _read_model(model: str, raw_entry: Document, endpoints_page: object) -> CatalogueModel:
    entry = _ModelListEntry.model_validate(raw_entry)
    endpoints = _EndpointsPage.model_validate(endpoints_page or {}).endpoints
    if endpoints is None:
        # Only the top provider is known then, and max_price holds the others to its rates.
        output_limit = entry.top_provider.max_completion_tokens if entry.top_provider else None
        endpoints = [Endpoint.model_validate(raw_entry | {"max_completion_tokens": output_limit})]
    return CatalogueModel(
        canonical_name=entry.canonical_slug or model,
        endpoints=endpoints,
        must_reason=bool(entry.reasoning and entry.reasoning.mandatory),
        retires_on=_read_date(text_at(raw_entry, "expiration_date")),
    )


def _read_date(text: str) -> date | None:
    """Read a date leniently. It only gives a warning, so a wrong one must not cost us the model."""
    try:
        return date.fromisoformat(text.partition("T")[0])
    except ValueError:
        return None
