"""The adapter for each `api`, and the providers that a route table need not describe."""

from collections.abc import Callable

from harness.adapters.base import Adapter, Provider
from harness.adapters.openai import OpenAICompatible
from harness.adapters.openrouter import OpenRouter

ADAPTERS: dict[str, Callable[[Provider], Adapter]] = {"openrouter": OpenRouter, "openai": OpenAICompatible}
APIS_WITH_A_CATALOGUE = {"openrouter"}

BUILT_IN = {
    "openrouter": {"api": "openrouter", "base_url": "https://openrouter.ai/api/v1"},
    "openai": {
        "api": "openai",
        "base_url": "https://api.openai.com/v1",
        "output_limit_field": "max_completion_tokens",
    },
}
