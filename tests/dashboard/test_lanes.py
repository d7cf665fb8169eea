"""The private page of a running search shows what each lane is doing."""

import httpx
import pytest

from tests.support.campaign import dashboard
from tests.support.provider import ENGINEER, FALSIFIER, HeldReply, envelope
from tests.support.terminal import costing, wait_until

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60


def page_at(address):
    return httpx.get(address, timeout=PATIENCE_SECONDS).text


def test_the_page_follows_a_lane_until_the_run_ends(terminal, provider):
    engineer = HeldReply(costing(90))
    falsifier = HeldReply(envelope("survive", cases=[]))
    provider.script(ENGINEER, engineer)
    provider.script(FALSIFIER, falsifier)
    with dashboard(terminal) as address, dashboard(terminal, "--public") as public_address:
        process = terminal.start_run("--no-sandbox")
        assert engineer.arrived.wait(PATIENCE_SECONDS)
        assert "generation 1: engineer" in page_at(address)
        assert "Lane" not in page_at(public_address)

        engineer.release.set()
        assert falsifier.arrived.wait(PATIENCE_SECONDS)
        assert "generation 1: falsifier" in page_at(address)

        falsifier.release.set()
        assert terminal.finish(process).code == 0
        assert "Lane 1" not in page_at(address)


def test_a_killed_run_shows_no_lanes_and_a_resumed_one_shows_its_own(terminal, provider):
    before_kill = HeldReply()
    after_resume = HeldReply()
    provider.script(ENGINEER, before_kill, after_resume)
    with dashboard(terminal) as address:
        process = terminal.start_run("--no-sandbox")
        assert before_kill.arrived.wait(PATIENCE_SECONDS)
        assert "Lane 1" in page_at(address)
        process.kill()
        process.communicate()
        before_kill.release.set()
        wait_until(lambda: "Lane 1" not in page_at(address))

        process = terminal.start("resume")
        assert after_resume.arrived.wait(PATIENCE_SECONDS)
        assert "generation 1: engineer" in page_at(address)
        after_resume.release.set()
        assert terminal.finish(process).code == 0
