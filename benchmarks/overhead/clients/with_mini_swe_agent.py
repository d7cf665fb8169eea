"""mini-swe-agent's default agent, with its shell and its saved trajectory, as its `mini` command has it.

Bare, it has neither. Tuned, it also has its own OpenRouter client in the place of LiteLLM.
"""

import asyncio
from pathlib import Path
from typing import Any

import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.exceptions import Submitted
from minisweagent.models import get_model

from benchmarks.overhead.clients.load import KEY, MAX_TOKENS, ORDERS, PROMPT, SYSTEM, URL, drive

_SETTINGS = yaml.safe_load((package_dir / "config/mini.yaml").read_text())["model"]


def execute(action: dict[str, str]) -> dict[str, Any]:
    """Read the file in this process, as the others do, so that no shell's start is counted."""
    if action["command"].startswith("echo"):
        raise Submitted({"role": "exit", "content": "", "extra": {"exit_status": "Submitted"}})
    text = Path("files", action["command"].removeprefix("cat ")).read_text()
    return {"output": text, "returncode": 0, "exception_info": ""}


if ORDERS.tuned:
    _MODEL = get_model(
        ORDERS.primary, _SETTINGS | {"model_class": "openrouter", "model_kwargs": {"max_tokens": MAX_TOKENS}}
    )
    assert _MODEL._api_url  # it has no setting for this, and must not reach the real one
    _MODEL._api_url = f"{URL}/chat/completions"
else:
    import litellm.cost_calculator  # which mini-swe-agent uses, and this LiteLLM no longer imports itself

    _NAME = f"openrouter/{ORDERS.primary}"
    _PRICES = {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6}
    litellm.register_model({_NAME: {"litellm_provider": "openrouter", "mode": "chat", **_PRICES}})
    _SETTINGS["model_kwargs"] |= {"api_base": URL, "api_key": KEY, "max_tokens": MAX_TOKENS}
    _MODEL = get_model(_NAME, _SETTINGS)
_ENVIRONMENT = LocalEnvironment(cwd=str(Path("files").resolve()))
if ORDERS.bare:
    _ENVIRONMENT.execute = execute


async def call() -> None:
    agent = DefaultAgent(
        _MODEL,
        _ENVIRONMENT,
        system_template="{{ system }}",
        instance_template="{{ task }}",
        cost_limit=10_000,
        output_path=None if ORDERS.bare else Path("trajectory.json"),
    )
    ended = agent.run(PROMPT, system=SYSTEM)
    if ended["exit_status"] != "Submitted":
        raise RuntimeError(ended)


asyncio.run(drive(call))
