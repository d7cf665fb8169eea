"""How long things take to begin: the command, its first request, and a stream through the gateway."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.overhead.rig import CLIENTS, HARNESS, Place, Rig, Row

_ROUNDS = 7


def start(rig: Rig) -> Iterator[Row]:
    place = rig.place()
    commands = [(HARNESS, "--help"), (sys.executable, "-c", "import httpx, pydantic")]
    rounds = [[place.run(*command).cpu for command in commands] for _ in range(3 * _ROUNDS)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    result = f"{ours / theirs:.2f}x: {ours * 1000:.0f} against {theirs * 1000:.0f} ms"
    yield Row("CPU for `harness --help`, against importing httpx and pydantic", result, "1x", ours <= theirs)

    def to_first_request(work: Callable[[Place], object]) -> float:
        place = rig.place()
        started = time.monotonic()
        work(place)
        return min(place.account.spans)[0] - started

    contenders: list[Callable[[Place], object]] = [
        lambda at: at.run(rig.peers, CLIENTS / "with_pydantic_ai.py", json.dumps({"calls": 1, "at_once": 1})),
        lambda at: at.run(HARNESS, "delegate", "review", "Is it safe?", "--routes", "routes.toml"),
        lambda at: at.finish(at.research("--generations", 1, "--width", 1)),
    ]
    rounds = [[to_first_request(work) for work in contenders] for _ in range(_ROUNDS)]
    theirs, delegate, run = map(median, zip(*rounds, strict=True))
    result = f"{delegate / theirs:.2f}x: {delegate:.2f} against {theirs:.2f} s"
    yield Row("Start to first request, against pydantic-ai", result, "0.5x", delegate < theirs / 2)
    yield Row(
        "The same for a run, which first scores its baseline three times", f"{run / theirs:.2f}x: {run:.2f} s"
    )


def gateway(rig: Rig) -> Iterator[Row]:
    place = rig.place()
    straight = rig.place().environment["OPENROUTER_API_KEY"]
    client = (sys.executable, CLIENTS / "first_byte.py", rig.server.url, straight)
    ended = place.run(HARNESS, "meter", "--budget", 1000, "--routes", "routes.toml", "--", *client)
    bare, through, commit = (seconds * 1000 for seconds in json.loads(ended.printed))
    added = through - bare
    allowed = 3 * bare + commit
    result = f"{added:.2f} ms, where a bare request takes {bare:.2f} and a commit {commit:.2f}"
    target = f"3 requests and a commit: {allowed:.2f} ms"
    yield Row("Delay that the gateway adds to a stream's first byte", result, target, added <= allowed)
