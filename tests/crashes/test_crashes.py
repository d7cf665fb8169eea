"""kill -9, everywhere."""

import random
import signal
import subprocess
import sys
from decimal import Decimal
from itertools import count
from pathlib import Path

import pytest

from tests.provider import ENGINEER, FALSIFIER, REVIEWER, HeldReply, Provider, Raw, Says, envelope
from tests.user import User, costing, one_better
from tests.wires import prompt_of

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
    return User(home, provider)


def start(user, generations=2, width=1, **options):
    """Or resume, once there is a run."""
    begun = list(user.ledger.glob("runs/*/log.jsonl")) or "run_id" in user.harness("report", "--json").json
    limits = ("--budget", CAP, "--generations", generations, "--width", width, "--no-sandbox")
    return user.start(
        *(["resume"] if begun else ["run", user.task, "--routes", user.routes, *limits]), "--json", **options
    )


def check_the_books(user, provider):
    """Gives each request that was settled by its reply, with its cost."""
    settled = user.query(
        """SELECT step, CAST(request AS TEXT) LIKE '%last reply was refused%', cost_nanos
           FROM settlements JOIN transcripts USING (reservation_id) JOIN reservations ON id = reservation_id
           WHERE basis = 'billed' ORDER BY id"""
    )
    assert len({row[:2] for row in settled}) == len(settled)
    [(assumed,)] = user.query("SELECT count(*) FROM settlements WHERE basis = 'assumed'")
    assert len(settled) <= len(provider.requests) <= len(settled) + assumed
    assert provider.bill <= user.spent <= CAP
    assert user.query("SELECT * FROM holds") == []
    return settled


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_every_write_ends_with_the_totals_of_an_unbroken_run(tmp_path, provider, when):
    unbroken = new_user(tmp_path / "unbroken", provider)
    expected, bought = unbroken.finish(start(unbroken)).json, check_the_books(unbroken, provider)
    assert (unbroken.fates, len(bought)) == (["killed", "promoted"], 6)
    for write in count(1):
        with Provider() as server:
            user = new_user(tmp_path / str(write), server)
            dying = [sys.executable, Path(__file__).with_name("dying.py"), str(write), when]
            if (code := user.finish(start(user, under=dying)).code) == 0:
                break
            assert code == -signal.SIGKILL
            result = user.finish(start(user)).json
            assert [result[key] for key in TOTALS] == [expected[key] for key in TOTALS], write
            assert (check_the_books(user, server), user.fates) == (bought, unbroken.fates), write
    assert write > 30
    print(f"killed {when} each of {write - 1} writes")


@pytest.mark.parametrize("seed", range(4))
def test_fifty_kills_at_random_moments(tmp_path, seed):
    moments, kills = random.Random(seed), 0
    for number in count():
        with Provider() as server:
            user = new_user(tmp_path / str(number), server)
            server.script(ENGINEER, lambda request: Says(engineer(request), delay=0.1))
            server.script(REVIEWER, Says(envelope("approve"), delay=0.1))
            while True:
                process = start(user, generations=4, width=3)
                try:
                    process.wait(moments.uniform(0.3, 2.5) if kills < 50 else None)
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.communicate()
                    kills += 1
            result = user.finish(process).json
            assert (result["status"], result["candidates"]) == ("completed", 12)
            assert result["best_score"] == 100 - result["promoted"] < 100
            assert "unfinished" not in user.fates
            check_the_books(user, server)
        if kills == 50:
            return


def test_48_ticks_through_an_outage_and_two_kills(user, provider):
    first, second = HeldReply(), HeldReply(envelope("approve"))
    gains = [one_better] * 10
    provider.script(ENGINEER, *gains, first, *gains, *[Raw(503)] * 10, one_better)
    provider.script(REVIEWER, *[envelope("approve")] * 30, second, envelope("approve"))
    arguments = user.schedule("run", "--no-sandbox", every="0.2s", budget=1)
    for in_flight in (first, second):
        with user.start(*arguments, stderr=subprocess.DEVNULL) as process:
            assert in_flight.arrived.wait(300)
            process.kill()
        in_flight.release.set()
    assert user.harness(*arguments, "--ticks", 48 - user.schedule_status["ticks"]).code == 0
    outcomes = [outcome for (outcome,) in user.query("SELECT outcome FROM ticks")]
    assert [outcomes.count(kind) for kind in (None, "failed_closed", "completed")] == [2, 5, 41]
    status = user.schedule_status
    assert status["best_score"] == 100 - 41
    assert provider.bill <= Decimal(status["spent_usd"]) == user.spent <= 1
