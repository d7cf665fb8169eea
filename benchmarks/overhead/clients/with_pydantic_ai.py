"""A pydantic-ai agent on a FallbackModel."""

import asyncio
from decimal import Decimal

from openai import AsyncOpenAI
from pydantic_ai import Agent, NativeOutput, RunUsage, UsageLimits
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.openrouter import OpenRouterProvider

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, Review, drive

_PROVIDER = OpenRouterProvider(openai_client=AsyncOpenAI(base_url=URL, api_key=KEY))
_MODELS = [
    OpenRouterModel(name, provider=_PROVIDER, profile={"supports_json_schema_output": True})
    for name in (ORDERS.primary, ORDERS.backup)
]
_AGENT = Agent(
    FallbackModel(*_MODELS),
    output_type=NativeOutput(Review),
    instructions=SYSTEM,
    model_settings={"max_tokens": MAX_TOKENS},
)
_SHARED = RunUsage()


async def call() -> object:
    if ORDERS.stream:
        async with _AGENT.run_stream(PROMPT) as result:
            return await result.get_output()
    if not ORDERS.cap:
        return await _AGENT.run(PROMPT)
    limits = UsageLimits(cost_limit=Decimal(str(ORDERS.cap)), request_limit=None)
    return await _AGENT.run(PROMPT, usage=_SHARED, usage_limits=limits)


asyncio.run(drive(call))
