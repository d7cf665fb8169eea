"""What the tests of Ollama share."""

import json
from dataclasses import replace

import pytest

from harness.errors import FailClosedError
from tests.support.dispatch import BRIEF
from tests.support.ollama import CONTEXT
from tests.support.provider import ABSTAIN

GOOD_REPLY = {
    "model": "m",
    "message": {"content": json.dumps(ABSTAIN)},
    "done": True,
    "done_reason": "stop",
    "prompt_eval_count": 30,
    "eval_count": 7,
}
LONG_PROMPT = "a " * (CONTEXT + 1)
REFUSAL = "too long for Ollama's context .* larger OLLAMA_CONTEXT_LENGTH"
each_version = pytest.mark.parametrize("provider", ["new", "old"], indirect=True)


async def assert_refuses_a_long_prompt(dispatch, words=REFUSAL):
    with pytest.raises(FailClosedError, match=words):
        await dispatch.ask(brief=replace(BRIEF, cached_prefix=LONG_PROMPT))
