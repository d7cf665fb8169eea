"""The load that every client is put under. It runs on the peers' Python too."""

import asyncio
import json
import os
import re
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

URL = os.environ["OPENROUTER_BASE_URL"]
KEY = os.environ["OPENROUTER_API_KEY"]
SYSTEM = (Path(__file__).parents[3] / "agents/reviewer.md").read_text().split("---", 2)[2].strip()
PROMPT = "Judge this change. " * 108
MAX_TOKENS = 1000


class Evidence(BaseModel):
    kind: Literal["file", "measurement", "source", "argument"]
    ref: str
    text: str


class Review(BaseModel):
    decision: Literal["approve", "reject"]
    why: str
    evidence: list[Evidence]


@dataclass(frozen=True)
class Orders:
    calls: int
    at_once: int
    warm_up: bool = False
    primary: str = "dune/judge"
    backup: str = "dune/backup"
    cap: float | None = None
    tuned: bool = False
    bare: bool = False
    turns: int = 1
    stream: bool = False
    """Whether a peer asks for a stream. harness and bare httpx always do."""

    @property
    def warm_up_calls(self) -> int:
        return self.warm_up * self.at_once * (2 if self.turns == 1 else 1)


ORDERS = Orders(**json.loads(sys.argv[1]))


async def drive(call: Callable[[], Awaitable[object]]) -> None:
    """Prints the CPU of all our threads for one call, the calls that failed, and our peak memory."""

    async def make(calls: int) -> list[str]:
        turns = iter(range(calls))
        failures = []

        async def lane() -> None:
            for _ in turns:
                try:
                    await call()
                except Exception as error:
                    failures.append(repr(error))

        await asyncio.gather(*(lane() for _ in range(ORDERS.at_once)))
        return failures

    failures = await make(ORDERS.warm_up_calls)
    started = time.process_time()
    failures += await make(ORDERS.calls)
    cpu = (time.process_time() - started) / max(ORDERS.calls, 1)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]  # noqa: ASYNC240
    print(
        json.dumps(
            {
                "cpu": cpu,
                "failed": len(failures),
                "why": failures[:1],
                "mb": int(peak) * 1024 / 1e6,
            }
        )
    )
