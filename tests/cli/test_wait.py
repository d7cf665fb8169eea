"""`--wait`: its default for each command, and what a resume and a tick make of it."""

import pytest

from tests.support.pairing import make_repository
from tests.support.provider import ABSTAIN, ENGINEER, Raw, envelope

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


@pytest.mark.parametrize(("flags", "code"), [((), 4), (("--wait", 1), 0)])
def test_delegate_waits_only_when_it_is_asked_to(terminal, provider, flags, code):
    terminal.routes.write_text(f'routes.cheap.chain = ["openrouter:{ENGINEER}"]')
    provider.script(ENGINEER, Raw(503), Raw(503), "Back again.")
    assert terminal.delegate("cheap", "Hi.", *flags).code == code


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--wait", 0), 4)])
def test_a_pair_command_waits_unless_it_is_told_not_to(terminal, provider, flags, code):
    make_repository(terminal)
    terminal.routes.write_text(f'routes.code-reviewer.chain = ["openrouter:{ENGINEER}"]')
    provider.script(ENGINEER, Raw(503), Raw(503), envelope("approve", findings=[], next_steps=[]))
    assert terminal.harness("review", "--routes", terminal.routes, *flags, cwd=terminal.project).code == code
