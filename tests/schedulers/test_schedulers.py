"""What `schedule install` writes, given to a real cron, to systemd's validator and to a plist parser."""

import plistlib
import shlex
import subprocess
import sys

import pytest

from tests.support.provider import ENGINEER, KEY
from tests.support.terminal import costing, wait_until, write_task

OTHER_LINE = "0 0 1 1 * true # somebody else's"


@pytest.fixture(autouse=True)
def _awkward_paths(terminal):
    terminal.task = write_task(terminal.home / """100% "my" $HOME's tâsk""")
    terminal.ledger = terminal.home / "a 50% ledger"
    terminal.environment["HARNESS_LEDGER"] = str(terminal.ledger)
    terminal.write_keys()


def test_a_real_cron_fires_the_line(terminal, provider):
    """It needs root. The daemon has a spool of its own, and ends with the test."""
    provider.script(ENGINEER, costing(50))
    spool = terminal.home / "spool"
    spool.mkdir(mode=0o700)
    empty = terminal.home / "empty"
    empty.touch()
    own_spool = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    own_spool += ["--bind", spool, "/var/spool/cron/crontabs", "--tmpfs", "/run", "--tmpfs", "/etc/cron.d"]
    own_spool += ["--bind", empty, "/etc/crontab"]

    def crontab(*words, stdin=""):
        return subprocess.run(
            [*own_spool, "crontab", *words], input=stdin, text=True, capture_output=True, check=True
        ).stdout

    crontab("-", stdin=f"{OTHER_LINE}\n")
    for every in ("30m", "1m"):
        arguments = terminal.schedule("install", "--timer", "cron", every=every)
        assert terminal.harness(*arguments, under=own_spool).code == 0
    other, ours = crontab("-l").splitlines()
    assert other == OTHER_LINE
    assert KEY not in ours
    with subprocess.Popen([*own_spool, "/usr/sbin/cron", "-f"], env={}) as daemon:
        try:
            wait_until(lambda: terminal.query("SELECT 1 FROM ticks WHERE outcome IS NOT NULL"), seconds=150)
        finally:
            daemon.kill()
    status = terminal.schedule_status
    assert status["last_tick"]["outcome"] == "completed"
    assert status["best_score"] == 50
    assert "promoted" in next(terminal.ledger.glob("harness-*.log")).read_text()
    assert terminal.harness("schedule", "remove", under=own_spool).code == 0
    assert crontab("-l") == f"{OTHER_LINE}\n"


def install_timer(terminal, timer, program):
    """Install a schedule, with the timer's `program` replaced by one that does nothing.

    No such service runs on a test machine.
    """
    folder = terminal.home / "bin"
    folder.mkdir()
    (folder / program).symlink_to("/bin/true")
    terminal.environment["PATH"] = f"{folder}:{terminal.environment['PATH']}"
    assert terminal.harness(*terminal.schedule("install", "--timer", timer)).code == 0


def test_systemd_accepts_the_units(terminal):
    install_timer(terminal, "systemd", "systemctl")
    units = sorted(terminal.home.glob(".config/systemd/user/*"))
    environment = {"HOME": str(terminal.home), "XDG_RUNTIME_DIR": str(terminal.home), "LANG": "C.UTF-8"}

    def verify(**more):
        command = ["systemd-analyze", "--user", "verify", *units]
        return subprocess.run(command, env=environment | more, capture_output=True, text=True)

    assert [unit.suffix for unit in units] == [".service", ".timer"]
    assert verify().returncode == 0
    assert verify().stderr == ""
    debug_log = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert "Command Line: " in debug_log
    command = shlex.split(debug_log.partition("Command Line: ")[2].partition("\n")[0].replace("\\$", "$"))
    assert command[0] == sys.executable
    assert command[-3:] == [str(terminal.task), "--ledger", str(terminal.ledger)]
    terminal.harness("schedule", "remove")
    assert not any(unit.exists() for unit in units)


def test_another_parser_reads_the_launchd_agent_and_its_command_runs(terminal, provider):
    provider.script(ENGINEER, costing(50))
    install_timer(terminal, "launchd", "launchctl")
    [agent] = terminal.home.glob("Library/LaunchAgents/*.plist")
    subprocess.run(["plistutil", "-i", agent, "-o", terminal.home / "binary"], check=True)
    parsed = plistlib.loads((terminal.home / "binary").read_bytes(), fmt=plistlib.FMT_BINARY)
    subprocess.run(parsed["ProgramArguments"], env={}, cwd="/", check=True)
    assert terminal.schedule_status["best_score"] == 50
