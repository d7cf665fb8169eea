"""Times a stream's first byte, straight and through the gateway in turn, and a durable commit between."""

import json
import os
import sqlite3
import statistics
import sys
import time

import httpx

_ROUNDS = 600
_WARM_UP = 100
_BODY = {"model": "dune/judge", "stream": True, "messages": [{"role": "user", "content": "word " * 400}]}


def first_byte(client: httpx.Client) -> float:
    started = time.perf_counter()
    with client.stream("POST", "/chat/completions", json=_BODY) as reply:
        chunks = reply.raise_for_status().iter_raw()
        next(chunks)
        seconds = time.perf_counter() - started
        list(chunks)
    return seconds


def commit(db: sqlite3.Connection) -> float:
    started = time.perf_counter()
    db.execute("INSERT INTO rows VALUES (?)", (json.dumps(_BODY),))
    return time.perf_counter() - started


def client_for(url: str, key: str) -> httpx.Client:
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"})


bare = client_for(sys.argv[1], sys.argv[2])
through = client_for(os.environ["OPENROUTER_BASE_URL"], os.environ["OPENROUTER_API_KEY"])
database = sqlite3.connect("commits.db", isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text)")
rounds = [(first_byte(bare), first_byte(through), commit(database)) for _ in range(_ROUNDS)]
print(json.dumps([statistics.median(column) for column in zip(*rounds[_WARM_UP:], strict=True)]))
