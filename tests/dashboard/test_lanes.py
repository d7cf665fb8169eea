"""The overview shows what each lane waits for, and tells a hung run from a working one."""

import os
import signal
import time
from unittest.mock import patch

import pytest

from benchmarks.dashboard import RUN, live_search
from harness.events.log import open_log
from harness.events.types import PhaseStarted
from tests.support.dashboard import client_of, column_of, dashboard_client, words_of
from tests.support.provider import ENGINEER, FALSIFIER, HeldReply, Raw, envelope
from tests.support.terminal import costing, wait_until

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60


def test_the_page_follows_a_lane_until_the_run_ends(terminal, provider):
    engineer = HeldReply(costing(90))
    falsifier = HeldReply(envelope("survive", cases=[]))
    provider.script(ENGINEER, engineer)
    provider.script(FALSIFIER, falsifier)
    with dashboard_client(terminal) as client, dashboard_client(terminal, "--public") as public:
        process = terminal.start_run("--no-sandbox")
        assert engineer.arrived.wait(PATIENCE_SECONDS)
        assert column_of(client.get("/"), "Phase") == ["engineer"]
        assert ENGINEER in column_of(client.get("/"), "Waiting for")[0]
        assert "Lane" not in public.get("/").text

        engineer.release.set()
        assert falsifier.arrived.wait(PATIENCE_SECONDS)
        assert column_of(client.get("/"), "Phase") == ["falsifier"]

        falsifier.release.set()
        assert terminal.finish(process).code == 0
        assert "Lane 1" not in client.get("/").text


def test_a_frozen_run_and_a_killed_one_say_so_and_a_resumed_one_shows_its_own_lanes(terminal, provider):
    before_kill = HeldReply()
    after_resume = HeldReply()
    provider.script(ENGINEER, before_kill, after_resume)
    with dashboard_client(terminal) as client:
        process = terminal.start_run("--no-sandbox")
        assert before_kill.arrived.wait(PATIENCE_SECONDS)
        [pulse] = terminal.ledger.glob("runs/*/pulse")
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.utime(pulse, (time.time() - 90,) * 2)
        assert "has not responded for 1 min" in words_of(client.get("/"))

        process.kill()
        process.communicate()
        before_kill.release.set()
        page = words_of(client.get(f"/show/{pulse.parent.name}"))
        assert "This run was killed" in page
        assert "Lane 1" not in page
        assert column_of(client.get("/runs"), "State") == ["killed"]

        process = terminal.start("resume")
        assert after_resume.arrived.wait(PATIENCE_SECONDS)
        assert column_of(client.get("/"), "Phase") == ["engineer"]
        after_resume.release.set()
        assert terminal.finish(process).code == 0


def test_an_hour_of_evaluating_is_slow_and_an_hour_of_rebuilds_is_not(tmp_path):
    with live_search(tmp_path / "ledger", 0):
        with open_log(tmp_path / "ledger/runs" / RUN, RUN, rehearsal=False) as log:
            log(PhaseStarted(phase="evaluating", lane=1, generation=1))
            log(PhaseStarted(phase="rebuilding", lane=2))
        with patch("time.time", return_value=time.time() + 3600):
            assert column_of(client_of(tmp_path / "ledger").get("/"), "Pace") == ["slow", "working"]


def test_an_outage_is_shown_with_its_cause_and_next_trial(terminal, provider):
    provider.script(ENGINEER, Raw(402, {"error": {"message": "Out of credit."}}))
    with dashboard_client(terminal) as client:
        process = terminal.start_run("--no-sandbox")
        wait_until(lambda: column_of(client.get("/"), "Pace") == ["outage"])
        page = words_of(client.get("/"))
        process.kill()
        process.communicate()
    for expected in ("waiting out an outage", "Out of credit.", "the next trial is at"):
        assert expected in page
