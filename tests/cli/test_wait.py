"""`--wait`: its default for each command, and what a resume and a tick make of it."""

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw

pytestmark = pytest.mark.slow


def stored_wait(terminal):
    return terminal.query("SELECT json_extract(settings, '$.wait_minutes') FROM runs")[-1][0]


def test_a_run_waits_three_hours_by_default(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    terminal.run("--no-sandbox")
    assert stored_wait(terminal) == 180


def test_a_resume_keeps_the_runs_wait_unless_it_is_given_one(terminal, provider):
    provider.script(ENGINEER, Raw(404))
    terminal.run("--no-sandbox", "--wait", 2.5)
    terminal.resume()
    assert stored_wait(terminal) == 2.5
    terminal.resume("--wait", 0)
    assert stored_wait(terminal) == 0


@pytest.mark.parametrize(("flags", "minutes"), [((), 30), (("--wait", 5), 5)])
def test_a_tick_waits_no_longer_than_its_interval(terminal, provider, flags, minutes):
    provider.script(ENGINEER, ABSTAIN)
    terminal.harness(*terminal.schedule("run", "--no-sandbox", "--ticks", 1, *flags, every="30m"))
    assert stored_wait(terminal) == minutes
