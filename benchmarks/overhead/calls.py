"""One model call: its CPU, and what a cap and a dead primary do to many."""

import random
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.overhead.rig import Rig, Row
from benchmarks.overhead.server import DEAD, USD_A_CALL, Account

_PEERS = {"litellm": "LiteLLM", "pydantic_ai": "pydantic-ai"}
_ROUNDS = 5
_CALLS_A_SECOND = 320
_CAP = 0.10


def _under_load(rig: Rig, name: str, at_once: int, calls: int, tuned: bool = False) -> dict[str, Any]:
    """Reply times are scattered, and grow with the number in flight so that the offered load is the same."""
    times = random.Random(0)
    account = Account(delay=lambda: times.uniform(0.5, 1.5) * at_once / _CALLS_A_SECOND)
    found = rig.client(name, account, calls=calls, at_once=at_once, warm_up=True, tuned=tuned, stream=True)
    if found["failed"] and name != "harness":
        raise RuntimeError(f"{name}: {found['why']}")
    return found | {"reached": account.most_at_once}


def dispatch(rig: Rig) -> Iterator[Row]:
    loads: dict[str, tuple[str, int, int, bool]] = {
        "httpx": ("httpx", 64, 1500, False),
        "ours": ("harness", 64, 1500, False),
        "wide": ("harness", 1000, 4000, False),
        "transport": ("httpx", 64, 1500, True),
        **{peer: (peer, 64, 400, False) for peer in _PEERS},
        "ours alone": ("harness", 1, 400, False),
        "httpx alone": ("httpx", 1, 400, False),
    }
    rounds = [{name: _under_load(rig, *load) for name, load in loads.items()} for _ in range(_ROUNDS)]

    def compare(measure: str, one: str, other: str, most: float | None = None) -> Row:
        ratio = median(found[one]["cpu"] / found[other]["cpu"] for found in rounds)
        mine, theirs = (median(found[name]["cpu"] for found in rounds) * 1000 for name in (one, other))
        result = f"{ratio:.2f}x: {mine:.2f} against {theirs:.2f} ms"
        return Row(measure, result, f"{most}x", ratio <= most) if most else Row(measure, result)

    yield compare("CPU for one dispatch at 64 in flight, against bare httpx", "ours", "httpx", 1.5)
    for name, label in _PEERS.items():
        yield compare(f"The same, against {label}", "ours", name, 0.25)
    yield compare("The same, against bare httpx on the aiohttp transport, which we use", "ours", "transport")
    yield compare(
        "With one in flight, and so no shared commit, against bare httpx", "ours alone", "httpx alone"
    )
    yield compare("At 1,000 in flight, against our own at 64", "wide", "ours", 1.25)
    peak = max(found["wide"]["mb"] for found in rounds)
    reached = min(found["wide"]["reached"] for found in rounds)
    failed = sum(found[name]["failed"] for found in rounds for name in ("ours", "wide", "ours alone"))
    result = f"{peak:.0f} MB and {failed} failed, with {reached:,} at the server at once"
    yield Row(
        "Memory and failed calls at 1,000",
        result,
        "150 MB and none",
        peak < 150 and not failed and reached >= 950,
    )


def guards(rig: Rig) -> Iterator[Row]:
    bills = {}
    peers = _PEERS | {"litellm_proxy": "LiteLLM's proxy"}
    for name in ("harness", *peers):
        rig.client(name, account := Account(delay=lambda: 1), calls=64, at_once=64, cap=_CAP)
        bills[name] = round(len(account.spans) * USD_A_CALL, 2)
    others = ", ".join(f"{label} ${bills[name]:.2f}" for name, label in peers.items())
    measure = f"Bill for 64 one-cent calls at once, under a ${_CAP:.2f} cap"
    yield Row(measure, f"${bills['harness']:.2f}; {others}", "never over", 0 < bills["harness"] <= _CAP)

    def wasted(name: str, tuned: bool = False, seconds: float = 0) -> int:
        account = Account(seconds_to_fail=seconds)
        found = rig.client(name, account, calls=200, at_once=64, primary=DEAD, tuned=tuned)
        if found["failed"]:
            raise RuntimeError(f"{name} did not fall back: {found['why']}")
        return account.requests[DEAD]

    ours = wasted("harness")
    others = ", ".join(f"{label} {wasted(name)}" for name, label in _PEERS.items())
    result = f"{ours}; {others}, tuned LiteLLM {wasted('litellm', tuned=True)}"
    yield Row("Requests to a dead primary, over 200 calls made 64 at once", result, "10", ours <= 10)
    slowly = ", and ".join(f"{wasted('harness', seconds=s)} if it takes {s:g} s" for s in (1.5, 6))
    yield Row("Ours, where that primary is slow to fail", slowly)
