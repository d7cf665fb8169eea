"""One model call: its CPU, and what a cap and a dead primary do to many."""

import random
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.overhead.rig import Rig, Row
from benchmarks.overhead.server import DEAD, USD_A_CALL, Account

_PEERS = {"litellm": "LiteLLM", "pydantic_ai": "pydantic-ai"}
_ROUNDS = 3
_CALLS_A_SECOND = 320
_CAP = 0.10


def _under_load(rig: Rig, name: str, at_once: int, calls: int) -> dict[str, Any]:
    """Reply times are scattered, and grow with the number in flight so that the offered load is the same."""
    times = random.Random(0)
    account = Account(delay=lambda: times.uniform(0.5, 1.5) * at_once / _CALLS_A_SECOND)
    found = rig.client(name, account, calls=calls, at_once=at_once, warm_up=True)
    if found["failed"] and name != "harness":
        raise RuntimeError(f"{name}: {found['why']}")
    return found | {"reached": account.most_at_once}


def dispatch(rig: Rig) -> Iterator[Row]:
    loads = [("harness", 64, 2000), ("httpx", 64, 2000), ("harness", 1000, 4000)]
    loads += [(peer, 64, 400) for peer in _PEERS]
    rounds = [[_under_load(rig, *load) for load in loads] for _ in range(_ROUNDS)]
    ours, bare, wide, *peers = zip(*rounds, strict=True)

    def compare(name: str, these: Any, those: Any, most: float) -> Row:
        ratio = median(one["cpu"] / other["cpu"] for one, other in zip(these, those, strict=True))
        mine, theirs = (median(each["cpu"] for each in found) * 1000 for found in (these, those))
        return Row(name, f"{ratio:.2f}x: {mine:.2f} against {theirs:.2f} ms", f"{most}x", ratio <= most)

    yield compare("CPU for one dispatch at 64 in flight, against bare httpx", ours, bare, 1.5)
    for name, theirs in zip(_PEERS.values(), peers, strict=True):
        yield compare(f"The same, against {name}", ours, theirs, 0.25)
    yield compare("At 1,000 in flight, against our own at 64", wide, ours, 1.25)
    peak, failed = max(each["mb"] for each in wide), sum(each["failed"] for each in (*ours, *wide))
    reached = min(each["reached"] for each in wide)
    result = f"{peak:.0f} MB and {failed} failed, with {reached:,} at the server at once"
    yield Row("Memory and failed calls at 1,000", result, "150 MB and none", peak < 150 and not failed)


def guards(rig: Rig) -> Iterator[Row]:
    bills = {}
    for name in ("harness", *_PEERS):
        rig.client(name, account := Account(delay=lambda: 1), calls=64, at_once=64, cap=_CAP)
        bills[name] = round(len(account.spans) * USD_A_CALL, 2)
    others = ", ".join(f"{label} ${bills[name]:.2f}" for name, label in _PEERS.items())
    measure = f"Bill for 64 one-cent calls at once, under a ${_CAP:.2f} cap"
    yield Row(measure, f"${bills['harness']:.2f}; {others}", "never over", 0 < bills["harness"] <= _CAP)

    def wasted(name: str, tuned: bool = False) -> int:
        found = rig.client(name, account := Account(), calls=200, at_once=64, primary=DEAD, tuned=tuned)
        if found["failed"]:
            raise RuntimeError(f"{name} did not fall back: {found['why']}")
        return account.requests[DEAD]

    ours, others = wasted("harness"), ", ".join(f"{label} {wasted(name)}" for name, label in _PEERS.items())
    result = f"{ours}; {others}, tuned LiteLLM {wasted('litellm', tuned=True)}"
    yield Row("Requests to a dead primary, over 200 calls made 64 at once", result, "10", ours <= 10)
