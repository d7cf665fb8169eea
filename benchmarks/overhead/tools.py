"""A call with tools: the CPU of a turn, how the ledger grows, and how tight a late reservation is."""

import argparse
import inspect
import json
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.overhead.conversation import CACHE_WRITE_USD, OUTPUT_USD, READER, Script
from benchmarks.overhead.rig import CLIENTS, Rig, Row
from benchmarks.overhead.server import Account

_TURNS = 30
_LATE_TURNS = 10
_FILE_CHARACTERS = 3000
_OUTPUT_TOKENS = 1000
_ROUNDS = 3
_CONTENDERS: dict[str, tuple[str, dict[str, bool]]] = {
    "ours": ("harness_tools", {}),
    "pydantic-ai": ("pydantic_ai_tools", {"stream": True}),
    "no stream": ("pydantic_ai_tools", {}),
    "mini-swe-agent": ("mini_swe_agent", {}),
    "bare": ("mini_swe_agent", {"bare": True}),
    "no LiteLLM": ("mini_swe_agent", {"bare": True, "tuned": True}),
}


def tools(rig: Rig) -> Iterator[Row]:
    yield from _cpu(rig)
    with _tokenizer(rig) as count_tokens:
        _, empty = _converse(rig, "harness_tools", Script(1), calls=0)
        _, short = _converse(rig, "harness_tools", Script(_TURNS, count_tokens), calls=1)
        _, long = _converse(rig, "harness_tools", script := Script(2 * _TURNS), calls=1)

    short_bytes, long_bytes = (ledger.stat().st_size - empty.stat().st_size for ledger in (short, long))
    ratio = long_bytes / short_bytes
    sizes = f"{long_bytes / 1000:,.0f} against {short_bytes / 1000:,.0f} KB"
    result = f"{ratio:.2f}x: {sizes}; the longer call sent {script.bytes_sent / 1000:,.0f} KB"
    yield Row(
        f"Ledger bytes for a call of {2 * _TURNS} turns, against {_TURNS}", result, "2.2x", ratio <= 2.2
    )

    with closing(sqlite3.connect(short)) as db:
        ratios = [
            reserved / 1e9 / (prompt_tokens * CACHE_WRITE_USD + _OUTPUT_TOKENS * OUTPUT_USD)
            for reserved, prompt_tokens in db.execute(
                "SELECT reserved_nanos, input_tokens FROM attempts ORDER BY id"
            )
        ]
    late = ratios[-_LATE_TURNS:]
    measure = f"Reservation over the true worst case, in the last {_LATE_TURNS} of {_TURNS} turns"
    result = f"{min(late):.2f}x to {max(late):.2f}x; the least of any turn is {min(ratios):.2f}x"
    yield Row(measure, result, "1x to 1.5x", min(ratios) >= 1 and max(late) <= 1.5)


def _cpu(rig: Rig) -> Iterator[Row]:
    rounds = [
        {
            label: _converse(rig, name, Script(_TURNS), calls=2, warm_up=True, **orders)[0]["cpu"] / _TURNS
            for label, (name, orders) in _CONTENDERS.items()
        }
        for _ in range(_ROUNDS)
    ]

    def compare(measure: str, other: str, most: float | None = None) -> Row:
        ratio = median(found["ours"] / found[other] for found in rounds)
        mine, theirs = (median(found[label] for found in rounds) * 1000 for label in ("ours", other))
        result = f"{ratio:.2f}x: {mine:.2f} against {theirs:.2f} ms"
        return Row(measure, result, f"{most}x", ratio <= most) if most else Row(measure, result)

    yield compare(f"CPU for one of {_TURNS} turns with tools, against pydantic-ai", "pydantic-ai", 0.5)
    yield compare("The same, against pydantic-ai when it does not stream", "no stream")
    yield compare("The same, against mini-swe-agent, which cannot stream", "mini-swe-agent", 0.5)
    yield compare("The same, against mini-swe-agent with no shell and no saved trajectory", "bare")
    yield compare("The same, against mini-swe-agent without those or LiteLLM", "no LiteLLM")


def _converse(rig: Rig, name: str, script: Script, **orders: object) -> tuple[dict[str, Any], Path]:
    """Have a client go through a script. Gives what it printed, and where our ledger would be."""
    place = rig.place(Account(script=script))
    source = inspect.getsource(argparse) + inspect.getsource(inspect)
    (place.folder / "files").mkdir()
    for number in range(script.turns - 1):
        text = source[number * _FILE_CHARACTERS : (number + 1) * _FILE_CHARACTERS]
        (place.folder / f"files/{number}.py").write_text(text)
    found = rig.client_in(place, name, at_once=1, turns=script.turns, primary=READER, **orders)
    if found["failed"] or script.requests % script.turns:
        raise RuntimeError(f"{name} did not follow the script: {found['why']}")
    return found, place.folder / "ledger/ledger.db"


@contextmanager
def _tokenizer(rig: Rig) -> Iterator[Callable[[str], int]]:
    """Give a function that counts tokens with a real tokenizer, which only the peers' Python has."""
    command = [rig.peers, str(CLIENTS / "count_tokens.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={}
    ) as process:

        def count_tokens(text: str) -> int:
            assert process.stdout
            print(json.dumps(text), file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield count_tokens
