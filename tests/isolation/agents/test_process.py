"""An agent CLI's process: its stdin, its deadline, and ending it."""

import subprocess

import pytest

from tests.isolation.agents.helpers import delegate, failure_kinds, route_to_fake_cli
from tests.support.terminal import processes_with, sleeper, wait_until


def test_one_that_answers_and_never_exits_keeps_its_answer_and_is_ended(terminal):
    lingering = sleeper()
    route_to_fake_cli(terminal, f"finish(ask()); os.system({lingering!r})")
    assert delegate(terminal).json["text"] == "From the agent."
    assert not processes_with(lingering)


def test_its_stdin_ends_though_ours_stays_open(terminal):
    route_to_fake_cli(terminal, "ask(); finish(sys.stdin.read())")
    arguments = ("cheap", "Do it.", "--driver", "none", "--routes", terminal.routes)
    with terminal.start("delegate", *arguments, stdin=subprocess.PIPE, cwd=terminal.project) as harness:
        assert harness.stdout.read().endswith("Do it.\n")


def test_steady_steps_of_one_type_are_no_stall(terminal):
    steps = "for step in range(10):\n    say(type='assistant', text=step); time.sleep(0.3)\n"
    route_to_fake_cli(terminal, steps + "finish(ask())", "stall_seconds = 2")
    assert delegate(terminal).json["text"] == "From the agent."
    assert failure_kinds(terminal) == []


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_a_deadline_ends_the_whole_tree(terminal, sandbox):
    lingering = sleeper()
    route_to_fake_cli(terminal, f"os.system('setsid {lingering} & wait')", "timeout_seconds = 1")
    assert "past its limit of 1 seconds" in delegate(terminal, *sandbox).json["error"]
    assert not processes_with(lingering)


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_it_stops_writing_when_the_harness_is_killed(terminal, sandbox):
    route_to_fake_cli(terminal, "while True:\n    open('heartbeat', 'a').write('.'); time.sleep(0.01)")
    arguments = ("cheap", "Do it.", "--write", "--driver", "none", "--routes", terminal.routes, *sandbox)
    with terminal.start("delegate", *arguments, cwd=terminal.project) as harness:
        wait_until((terminal.project / "heartbeat").exists)
        harness.kill()
    wait_until(lambda: not processes_with(str(terminal.home / "bin/claude")))
