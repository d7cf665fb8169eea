"""`run` and `resume` with `--background`."""

import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.provider import ENGINEER, REVIEWER, HeldReply, Raw
from tests.support.terminal import costing, processes_with, sleeper, wait_until

pytestmark = pytest.mark.slow

# Makes its stdin the controlling terminal of a new session, as a terminal window does for its shell.
IN_A_TERMINAL = "import os, sys; os.login_tty(0); os.execv('/bin/sh', ['sh', '-c', sys.argv[1]])"


def wait_for_job(terminal):
    return terminal.harness("jobs", "status", "--wait", "--json")


def test_a_run_outlives_its_terminal(terminal, provider):
    provider.script(ENGINEER, held := HeldReply(costing(50)))
    command = [sys.executable, "-m", "harness", "run", terminal.task, "--routes", terminal.routes]
    command += ["--budget", 5, "--generations", 1, "--width", 1, "--json", "--background"]
    script = f"{shlex.join(map(str, command))} > started; touch returned; read line"
    window, shells_side = pty.openpty()
    shell = subprocess.Popen(
        [sys.executable, "-c", IN_A_TERMINAL, script],
        stdin=shells_side,
        cwd=terminal.home,
        env=terminal.environment,
    )
    os.close(shells_side)
    wait_until((terminal.home / "returned").exists)
    assert held.arrived.wait(60)
    os.killpg(shell.pid, signal.SIGHUP)
    os.close(window)
    shell.wait(60)
    held.release.set()
    assert wait_for_job(terminal).code == 0
    result = terminal.harness("jobs", "result").json
    assert result["best_score"] == 50
    assert result["run_id"] in (terminal.home / "started").read_text()


def test_a_job_holds_its_task_and_is_stopped_and_resumed(terminal, provider, held):
    started = terminal.run("--no-sandbox", "--background", generations=2)
    run_id = started.json["run_id"]
    assert f"harness stop {run_id}" in started.err
    assert held.arrived.wait(60)
    assert terminal.run("--no-sandbox", "--background").code == 75
    assert terminal.resume("--background").code == 75
    terminal.harness("stop", run_id)
    wait_until(lambda: "finishing the calls" in (terminal.ledger / "runs" / run_id / "job.err").read_text())
    held.release.set()
    assert terminal.harness("jobs", "status", run_id, "--wait").code == 130
    assert terminal.resume("--routes", "typo").code == 2
    assert run_id in terminal.harness("jobs", "status").out

    provider.pages["/key"] = Raw(401)
    assert terminal.resume("--background").code == 4
    provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": None}})
    assert terminal.resume("--background").json["run_id"] == run_id
    assert wait_for_job(terminal).code == 0
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("break_input", "code", "cause"),
    [
        (lambda terminal, _: terminal.routes.write_text("[routes"), 2, "not valid TOML"),
        (lambda terminal, _: terminal.environment.pop("OPENROUTER_API_KEY"), 2, "OPENROUTER_API_KEY"),
        (lambda _, provider: provider.endpoints.pop(REVIEWER), 4, "passed its probe"),
        (lambda terminal, _: terminal.change("program.py", "n + n", "n"), 2, "no valid score"),
        (lambda terminal, _: terminal.harness("budget", "set", "0.01"), 3, "one more candidate"),
    ],
    ids=["table", "key", "probe", "baseline", "cap"],
)
def test_what_fails_at_the_start_reaches_the_terminal(terminal, provider, break_input, code, cause):
    break_input(terminal, provider)
    result = terminal.run("--no-sandbox", "--background")
    assert result.code == code
    assert cause in result.err
    assert cause in result.json["error"]


def test_ctrl_c_during_the_checks_stops_the_job(terminal, provider):
    marker = terminal.home / "go on"
    name = sleeper()
    script = f"until [ -e {shlex.quote(str(marker))} ]; do sleep 0.1; done; python -S program.py # {name}"
    terminal.change("task.toml", '["python", "-S", "program.py"]', f'["sh", "-c", "{script}"]')
    inherited = signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's `&` has these tests ignore it
    process = terminal.start_run("--no-sandbox", "--background")
    signal.signal(signal.SIGINT, inherited)
    wait_until(lambda: processes_with(name))
    process.send_signal(signal.SIGINT)
    assert terminal.finish(process).code == 130
    marker.touch()
    assert wait_for_job(terminal).json["jobs"][0]["state"] == "interrupted"
    assert provider.requests == []
