"""The adapter for each `api`, and the providers that a route table need not describe."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any
from urllib.parse import urlsplit

from harness.adapters.clis.agy import Agy
from harness.adapters.clis.amp import Amp
from harness.adapters.clis.base import Cli
from harness.adapters.clis.claude import Claude
from harness.adapters.clis.codex import Codex
from harness.adapters.clis.gemini import Gemini
from harness.adapters.clis.kimi import Kimi
from harness.adapters.http.direct import AnthropicAdapter, GoogleAdapter, OpenAIAdapter
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.http.ollama.adapter import AnthropicCompatibleAdapter, OpenAICompatibleAdapter
from harness.adapters.http.openrouter.adapter import OpenRouter
from harness.adapters.links import Provider
from harness.errors import ConfigError

APIS: dict[str, type[MeteredAdapter]] = {
    "openrouter": OpenRouter,
    "openai": OpenAIAdapter,
    "anthropic": AnthropicAdapter,
    "google": GoogleAdapter,
}
CLIS: dict[str, Cli] = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "agy": Agy(),
    "kimi": Kimi(),
    "amp": Amp(),
}

_VENDORS = {
    "openrouter": {"api": "openrouter", "base_url": "https://openrouter.ai/api/v1"},
    "anthropic": {"api": "anthropic", "base_url": "https://api.anthropic.com", "priced_as": "anthropic"},
    "openai": {
        "api": "openai",
        "output_limit_field": "max_completion_tokens",
        "base_url": "https://api.openai.com/v1",
        "priced_as": "openai",
    },
    "google": {
        "api": "google",
        "base_url": "https://generativelanguage.googleapis.com",
        "priced_as": "google",
    },
    "deepseek": {
        "api": "openai",
        "json_mode": "json_object",
        "base_url": "https://api.deepseek.com/v1",
        "priced_as": "deepseek",
    },
    "moonshot": {
        "api": "openai",
        "output_limit_field": "max_completion_tokens",
        "json_mode": "json_object",
        "base_url": "https://api.moonshot.ai/v1",
        "priced_as": "moonshotai",
    },
    "xai": {
        "api": "openai",
        "output_limit_field": "max_completion_tokens",
        "base_url": "https://api.x.ai/v1",
        "priced_as": "x-ai",
    },
}
# The providers that a route table may use without describing them.
BUILT_IN: dict[str, dict[str, Any]] = {
    **{name: {**entry, "tools": True} for name, entry in _VENDORS.items()},
    **{name: {"api": name} for name in CLIS},
}

_VENDOR_HOSTS = {urlsplit(entry["base_url"]).hostname for entry in _VENDORS.values()}
# A server that speaks one of these APIs at any other host may be Ollama, which needs more care.
_COMPATIBLE_APIS: dict[str, type[MeteredAdapter]] = {
    "openai": OpenAICompatibleAdapter,
    "anthropic": AnthropicCompatibleAdapter,
}

# Other programs' names for our <NAME>_API_KEY and <NAME>_BASE_URL.
OTHER_NAMES = {
    "GOOGLE_API_KEY": ["GEMINI_API_KEY"],
    "GOOGLE_BASE_URL": ["GOOGLE_GEMINI_BASE_URL"],
    "OPENAI_BASE_URL": ["OPENAI_API_BASE"],
}


@cache
def plugins() -> dict[str, EntryPoint]:
    """Find other packages' adapters. None is imported until a table names it, and none can replace ours."""
    return {entry_point.name: entry_point for entry_point in entry_points(group="harness.adapters")}


def adapter_for(provider: Provider) -> MeteredAdapter:
    """Make the adapter for an HTTP provider."""
    if provider.api in _COMPATIBLE_APIS and urlsplit(provider.base_url).hostname not in _VENDOR_HOSTS:
        return _COMPATIBLE_APIS[provider.api](provider)
    if provider.api in APIS:
        return APIS[provider.api](provider)
    return _load_plugin(provider)


def _load_plugin(provider: Provider) -> MeteredAdapter:
    from harness.adapters.http.plugin_adapter import PluginAdapter  # late, since few tables name a plugin

    entry_point = plugins()[provider.api]
    try:
        plugin_class = entry_point.load()
        plugin = plugin_class()
    except Exception as error:
        message = f"the {entry_point.name} adapter, {entry_point.value}, cannot be loaded: {error!r}"
        raise ConfigError(message) from error
    return PluginAdapter(provider, plugin)
