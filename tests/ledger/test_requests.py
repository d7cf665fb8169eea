"""Requests are stored as differences, and their exact bytes can always be rebuilt."""

import random
import sqlite3
import time
from contextlib import closing

import pytest

from harness.ledger import accounts, prune, requests, runs
from harness.ledger.accounts import CallLabel, Settlement
from harness.ledger.schema import migrate

TEXT = random.Random(0)


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        migrate(connection)
        runs.start(connection, "run", runs.NewRun("research", "task", 10**12))
        yield connection


def send(db, body=b"", step="call", cost=0, run="run"):
    label = CallLabel(step, "engineer", "provider", "model", 1)
    request_id = accounts.reserve(db, run, label, [], cost, body)
    accounts.settle(db, request_id, Settlement("billed", cost))
    return request_id


def conversation(turns, turn_bytes=2000):
    """Each request has a header that changes, a cache mark that moves, and the tools at its end."""
    history = TEXT.randbytes(10_000)
    tools = TEXT.randbytes(3000)
    for _ in range(turns):
        history += TEXT.randbytes(turn_bytes)
        yield TEXT.randbytes(8) + history[:-500] + b"cache mark" + history[-500:] + tools


def stored_bytes(db):
    return db.execute("SELECT sum(length(request)) FROM transcripts").fetchone()[0]


def test_a_conversation_takes_little_more_than_its_last_request(db):
    for body in conversation(40):
        send(db, body)
    assert stored_bytes(db) < 1.5 * len(body)


def test_so_do_two_that_take_turns_in_one_call(db):
    for pair in zip(conversation(30), conversation(30), strict=True):
        for body in pair:
            send(db, body)
    assert stored_bytes(db) < 1.5 * sum(map(len, pair))


def test_briefs_that_begin_alike_share_their_start(db):
    start = TEXT.randbytes(50_000)
    for number in range(20):
        send(db, start + TEXT.randbytes(500), step=f"call/{number}")
    assert stored_bytes(db) < 61_000


def test_requests_that_are_edited_at_random_are_rebuilt_exactly(db):
    body = bytearray(TEXT.randbytes(5000) + b"ab" * 5000 + TEXT.randbytes(5000))
    sent = {}
    for _ in range(150):
        for _ in range(TEXT.randrange(6)):
            start = TEXT.randrange(len(body))
            body[start : start + TEXT.randrange(300)] = TEXT.choice([b"", b"ab" * 99, TEXT.randbytes(250)])
        sent[send(db, bytes(body), step=TEXT.choice("abc"))] = bytes(body)
    assert {request_id: requests.read(db, request_id) for request_id in sent} == sent


def test_an_endless_conversation_is_now_and_then_stored_whole(db, monkeypatch):
    monkeypatch.setattr(requests, "_MAX_CHAIN", 10)
    for body in conversation(25, turn_bytes=10):
        send(db, body)
    assert db.execute("SELECT count(*) FROM transcripts WHERE length(request) > 10000").fetchone() == (3,)


def test_a_request_outlives_the_pruning_of_those_that_it_builds_on(db):
    bodies = list(conversation(12))
    old = [send(db, body) for body in bodies[:6]]
    cutoff = time.time()
    kept = {send(db, body): body for body in bodies[6:]}
    kept |= {send(db, bodies[0] + name, step=name.decode()): bodies[0] + name for name in (b"x", b"y")}
    while prune.delete_transcripts(db, cutoff, 4):
        pass
    assert {request_id: requests.read(db, request_id) for request_id in kept} == kept
    assert {requests.read(db, request_id) for request_id in old} == {None}


def average(db, under_way=()):
    return accounts.average_call(db, "run", "engineer", "provider", "model", under_way)


def test_the_average_is_of_the_last_fifty_whole_calls(db):
    send(db, step="too old", cost=10**6)
    send(db, step="long", cost=500)
    for number in range(49):
        for _ in range(3):
            send(db, step=f"call/{number}")
    send(db, step="long", cost=500)
    assert average(db) == 20


def test_the_average_leaves_out_calls_that_are_under_way_in_any_run(db):
    runs.start(db, "other", runs.NewRun("research", "task", 10**12))
    send(db, step="ended", cost=100)
    send(db, step="going", cost=1)
    send(db, step="going", cost=1, run="other")
    assert average(db, under_way=["going"]) == 100
