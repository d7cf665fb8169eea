"""A pydantic-ai agent with one tool, which reads a file."""

import asyncio
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_ai import Agent, Tool, ToolOutput, UsageLimits
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.openrouter import OpenRouterProvider

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, Review, drive


async def read(path: str) -> str:
    """Show a text file."""
    return Path("files", path).read_text()  # noqa: ASYNC240


_PROVIDER = OpenRouterProvider(openai_client=AsyncOpenAI(base_url=URL, api_key=KEY))
_AGENT = Agent(
    OpenRouterModel(ORDERS.primary, provider=_PROVIDER),
    output_type=ToolOutput(Review, name="finish"),
    tools=[Tool(read)],
    instructions=SYSTEM,
    model_settings={"max_tokens": MAX_TOKENS},
)
_LIMITS = UsageLimits(request_limit=ORDERS.turns)


async def call() -> object:
    if not ORDERS.stream:
        return await _AGENT.run(PROMPT, usage_limits=_LIMITS)
    async with _AGENT.run_stream(PROMPT, usage_limits=_LIMITS) as result:
        return await result.get_output()


asyncio.run(drive(call))
