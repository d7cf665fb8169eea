"""What a turn reserves, against a server whose true count the test knows."""

from decimal import Decimal

import pytest

from harness.errors import PromptTooLongError
from tests.adapters.http.turns import READ, Conversation
from tests.support.dispatch import priced, vendors_at
from tests.support.formats import prompt_of
from tests.support.provider import INPUT, OUTPUT, Raw, Says, endpoint

RESULT = "word " * 800
OUTPUT_LIMIT = 4000


def true_worst_case(request):
    """The whole prompt written to the cache, and the longest reply."""
    return len(prompt_of(request)) // 4 * INPUT * Decimal("1.25") + OUTPUT_LIMIT * OUTPUT


async def reserved_over_true(dispatch, provider, link, turns=30):
    async with dispatch(engineer=(link,), environment=vendors_at(provider), extra=priced(link)) as opened:
        conversation = Conversation(opened, max_output_tokens=OUTPUT_LIMIT)
        for _ in range(turns):
            await conversation.take_turn(RESULT)
        pairs = zip(opened.reserved, provider.requests, strict=True)
        return [reserved / true_worst_case(request) for reserved, request in pairs]


def counting(prompt_tokens, content=None):
    """A reply that counts its prompt as this function of the request says, and its own tokens as 5."""

    def reply(request):
        call = {"id": "c", "function": {"name": "read", "arguments": "{}"}}
        usage = {"prompt_tokens": prompt_tokens(request), "completion_tokens": 5}
        return Raw(
            200, {"choices": [{"message": {"content": content, "tool_calls": [call]}}], "usage": usage}
        )

    return reply


@pytest.mark.parametrize("name", ["openrouter", "anthropic", "openai", "google"])
async def test_a_late_turn_reserves_little_more_than_its_true_worst_case(dispatch, provider, name):
    provider.script_turns("m", READ)
    ratios = await reserved_over_true(dispatch, provider, f"{name}:m")
    assert min(ratios) >= 1
    assert ratios[-1] < 1.5


@pytest.mark.parametrize(
    "reply",
    [
        Says(READ, reports=()),
        counting(lambda request: len(prompt_of(request["messages"][-1])) // 4),
        counting(lambda request: len(prompt_of(request)) // 4, content="word " * 3000),
    ],
    ids=["no usage", "cached tokens left out", "the reply left out"],
)
async def test_a_count_that_falls_short_is_not_relied_on(dispatch, provider, reply):
    provider.script("m", reply)
    assert min(await reserved_over_true(dispatch, provider, "deepseek:m", turns=15)) >= 1


async def test_another_host_may_count_the_replies_that_the_last_one_dropped(dispatch, provider):
    def without_replies(request):
        return len(prompt_of([it for it in request["messages"] if it["role"] != "assistant"])) // 4

    provider.script_turns("m", counting(without_replies, content="word " * 3000))
    provider.endpoints["m"].append(provider.endpoints["m"][0] | {"tag": "other"})
    assert min(await reserved_over_true(dispatch, provider, "openrouter:m", turns=12)) >= 1


async def test_the_turns_count_towards_the_context(dispatch, provider):
    provider.endpoints["m"] = [endpoint(context_length=4000)]
    provider.script_turns("m", READ)
    async with dispatch(engineer=("m",)) as opened:
        conversation = Conversation(opened)
        for _ in range(3):
            await conversation.take_turn(RESULT)
        with pytest.raises(PromptTooLongError):
            await conversation.take_turn()
