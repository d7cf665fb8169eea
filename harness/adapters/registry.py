"""The adapter for each `api`, and the providers that a route table need not describe."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from urllib.parse import urlsplit

from harness.adapters.clis.agy import Agy
from harness.adapters.clis.amp import Amp
from harness.adapters.clis.base import Cli
from harness.adapters.clis.claude import Claude
from harness.adapters.clis.codex import Codex
from harness.adapters.clis.gemini import Gemini
from harness.adapters.clis.kimi import Kimi
from harness.adapters.http.direct import Anthropic, Google, OpenAI
from harness.adapters.http.metered import MeteredAdapter
from harness.adapters.http.ollama.adapter import LikeAnthropic, LikeOpenAI
from harness.adapters.http.openrouter.adapter import OpenRouter
from harness.adapters.links import Provider
from harness.errors import ConfigError

APIS: dict[str, type[MeteredAdapter]] = {
    "openrouter": OpenRouter,
    "openai": OpenAI,
    "anthropic": Anthropic,
    "google": Google,
}
CLIS: dict[str, Cli] = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "agy": Agy(),
    "kimi": Kimi(),
    "amp": Amp(),
}

_NEW_LIMIT = {"api": "openai", "output_limit_field": "max_completion_tokens"}
_NO_SCHEMAS = {"api": "openai", "json_mode": "json_object"}
BUILT_IN = {
    "openrouter": {"api": "openrouter", "base_url": "https://openrouter.ai/api/v1"},
    "anthropic": {"api": "anthropic", "base_url": "https://api.anthropic.com", "priced_as": "anthropic"},
    "openai": {**_NEW_LIMIT, "base_url": "https://api.openai.com/v1", "priced_as": "openai"},
    "google": {
        "api": "google",
        "base_url": "https://generativelanguage.googleapis.com",
        "priced_as": "google",
    },
    "deepseek": {**_NO_SCHEMAS, "base_url": "https://api.deepseek.com/v1", "priced_as": "deepseek"},
    "moonshot": {
        **_NEW_LIMIT,
        **_NO_SCHEMAS,
        "base_url": "https://api.moonshot.ai/v1",
        "priced_as": "moonshotai",
    },
    "xai": {**_NEW_LIMIT, "base_url": "https://api.x.ai/v1", "priced_as": "x-ai"},
    **{name: {"api": name} for name in CLIS},
}

_VENDORS_HOSTS = {urlsplit(entry["base_url"]).hostname for entry in BUILT_IN.values() if "base_url" in entry}
_ELSEWHERE: dict[str, type[MeteredAdapter]] = {"openai": LikeOpenAI, "anthropic": LikeAnthropic}

# Other programs' names for our <NAME>_API_KEY and <NAME>_BASE_URL.
OTHER_NAMES = {
    "GOOGLE_API_KEY": ["GEMINI_API_KEY"],
    "GOOGLE_BASE_URL": ["GOOGLE_GEMINI_BASE_URL"],
    "OPENAI_BASE_URL": ["OPENAI_API_BASE"],
}


@cache
def plugins() -> dict[str, EntryPoint]:
    """Other packages' adapters. None is imported until a table names it, and none can replace ours."""
    return {point.name: point for point in entry_points(group="harness.adapters")}


def adapter_for(provider: Provider) -> MeteredAdapter:
    if provider.api in _ELSEWHERE and urlsplit(provider.base_url).hostname not in _VENDORS_HOSTS:
        return _ELSEWHERE[provider.api](provider)
    if provider.api in APIS:
        return APIS[provider.api](provider)
    from harness.adapters.http.plugin_adapter import PluggedIn

    point = plugins()[provider.api]
    try:
        plugin = point.load()()
    except Exception as error:
        raise ConfigError(f"the {point.name} adapter, {point.value}, cannot be loaded: {error!r}") from error
    return PluggedIn(provider, plugin)
