"""LiteLLM's Router, with a fallback."""

import asyncio

import litellm

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, Review, drive

litellm.telemetry = False
litellm.suppress_debug_info = True
_SETTINGS = {"api_base": URL, "api_key": KEY, "input_cost_per_token": 0, "output_cost_per_token": 1e-5}
_TUNED = {"num_retries": 0, "allowed_fails": 1, "cooldown_time": 60}


async def main() -> None:
    budget = {"openrouter": {"budget_limit": ORDERS.cap, "time_period": "1d"}}
    router = litellm.Router(
        [
            {"model_name": name, "litellm_params": {"model": f"openrouter/{model}", **_SETTINGS}}
            for name, model in (("primary", ORDERS.primary), ("backup", ORDERS.backup))
        ],
        fallbacks=[{"primary": ["backup"]}],
        provider_budget_config=budget if ORDERS.cap else None,
        **(_TUNED if ORDERS.tuned else {}),
    )

    async def call() -> Review:
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPT}]
        reply = await router.acompletion(
            "primary", messages, max_tokens=MAX_TOKENS, response_format=Review, stream=ORDERS.stream
        )
        if not ORDERS.stream:
            return Review.model_validate_json(reply.choices[0].message.content)
        pieces = [event.choices[0].delta.content or "" async for event in reply]
        return Review.model_validate_json("".join(pieces))

    await drive(call)


asyncio.run(main())
