"""kill -9, everywhere."""

import os
import random
import signal
import subprocess
import sys
from decimal import Decimal
from itertools import count
from pathlib import Path

import pytest

from harness.ledger import requests
from harness.ledger.reader import reading
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, HeldReply, Provider, Raw, Says, envelope
from tests.support.terminal import Terminal, costing, one_better

CAP = 5
TOTALS = ("status", "baseline_score", "best_score", "candidates", "promoted")


def engineer(request):
    """A malformed reply, then a gain with a flaw, and once that is dead a true gain."""
    if "Counterexamples that every" in (prompt := prompt_of(request)):
        return one_better(request)
    return costing(50, "n + n if n < 9 else 0") if "last reply was refused" in prompt else "Not JSON."


def new_user(home, provider):
    home.mkdir()
    provider.script(ENGINEER, engineer)
    provider.script(FALSIFIER, envelope("survive", cases=["99"]))
    return Terminal(home, provider)


def start(terminal, generations=2, width=1, **options):
    """Or resume, once there is a run."""
    begun = (
        list(terminal.ledger.glob("runs/*/log.jsonl"))
        or "run_id" in terminal.harness("report", "--json").json
    )
    limits = ("--budget", CAP, "--generations", generations, "--width", width, "--no-sandbox")
    return terminal.start(
        *(["resume"] if begun else ["run", terminal.task, "--routes", terminal.routes, *limits]),
        "--json",
        **options,
    )


def check_the_books(terminal, provider):
    """Gives each request that was settled by its reply, with its cost."""
    billed = terminal.query(
        """SELECT id, step, cost_nanos FROM settlements JOIN reservations ON id = reservation_id
           WHERE basis = 'billed' ORDER BY id"""
    )
    with reading(terminal.ledger) as reader:
        settled = [
            (step, b"last reply was refused" in requests.read(reader.db, request_id), cost)
            for request_id, step, cost in billed
        ]
    assert len({row[:2] for row in settled}) == len(settled)
    [(assumed,)] = terminal.query("SELECT count(*) FROM settlements WHERE basis = 'assumed'")
    assert len(settled) <= len(provider.requests) <= len(settled) + assumed
    assert provider.bill <= terminal.spent <= CAP
    assert terminal.query("SELECT * FROM holds") == []
    return settled


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_every_write_ends_with_the_totals_of_an_unbroken_run(tmp_path, provider, when):
    unbroken = new_user(tmp_path / "unbroken", provider)
    expected = unbroken.finish(start(unbroken)).json
    bought = check_the_books(unbroken, provider)
    assert unbroken.fates == ["killed", "promoted"]
    assert len(bought) == 6
    for write in count(1):
        with Provider() as server:
            terminal = new_user(tmp_path / str(write), server)
            dying = [sys.executable, Path(__file__).with_name("dying.py"), str(write), when]
            if (code := terminal.finish(start(terminal, under=dying)).code) == 0:
                break
            assert code == -signal.SIGKILL
            result = terminal.finish(start(terminal)).json
            assert [result[key] for key in TOTALS] == [expected[key] for key in TOTALS], write
            assert check_the_books(terminal, server) == bought, write
            assert terminal.fates == unbroken.fates, write
    assert write > 30
    print(f"killed {when} each of {write - 1} writes")


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", "200")) // 50))
def test_fifty_kills_at_random_moments(tmp_path, seed):
    moments = random.Random(seed)
    kills = 0
    for number in count():
        with Provider() as server:
            terminal = new_user(tmp_path / str(number), server)
            server.script(ENGINEER, lambda request: Says(engineer(request), delay=0.1))
            server.script(REVIEWER, Says(envelope("approve"), delay=0.1))
            while True:
                process = start(terminal, generations=4, width=3)
                try:
                    process.wait(moments.uniform(0.3, 2.5) if kills < 50 else None)
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.communicate()
                    kills += 1
            result = terminal.finish(process).json
            assert result["status"] == "completed"
            assert result["candidates"] == 12
            assert result["best_score"] == 100 - result["promoted"] < 100
            assert "unfinished" not in terminal.fates
            check_the_books(terminal, server)
        if kills == 50:
            return


def test_48_ticks_through_an_outage_and_two_kills(terminal, provider):
    first = HeldReply()
    second = HeldReply(envelope("approve"))
    gains = [one_better] * 10
    provider.script(ENGINEER, *gains, first, *gains, *[Raw(503)] * 10, one_better)
    provider.script(REVIEWER, *[envelope("approve")] * 30, second, envelope("approve"))
    arguments = terminal.schedule("run", "--no-sandbox", "--wait", 0, every="0.2s", budget=1)
    for in_flight in (first, second):
        with terminal.start(*arguments, stderr=subprocess.DEVNULL) as process:
            assert in_flight.arrived.wait(300)
            process.kill()
        in_flight.release.set()
    assert terminal.harness(*arguments, "--ticks", 48 - terminal.schedule_status["ticks"]).code == 0
    outcomes = [outcome for (outcome,) in terminal.query("SELECT outcome FROM ticks")]
    assert [outcomes.count(kind) for kind in (None, "failed_closed", "completed")] == [2, 5, 41]
    status = terminal.schedule_status
    assert status["best_score"] == 100 - 41
    assert provider.bill <= Decimal(status["spent_usd"]) == terminal.spent <= 1
