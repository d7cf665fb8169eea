"""What `schedule install` writes, given to a real cron, to systemd's validator and to a plist parser."""

import plistlib
import shlex
import subprocess
import sys

import pytest

from tests.provider import ENGINEER, KEY
from tests.user import costing, wait_until, write_task

OTHER_LINE = "0 0 1 1 * true # somebody else's"


@pytest.fixture(autouse=True)
def _awkward_paths(user):
    user.task = write_task(user.home / """100% "my" $HOME's tâsk""")
    user.ledger = user.home / "a 50% ledger"
    user.environment["HARNESS_LEDGER"] = str(user.ledger)
    user.write_keys()


def test_a_real_cron_fires_the_line(user, provider):
    """It needs root. The daemon has a spool of its own, and ends with the test."""
    provider.script(ENGINEER, costing(50))
    (spool := user.home / "spool").mkdir(mode=0o700)
    (empty := user.home / "empty").touch()
    apart = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    apart += ["--bind", spool, "/var/spool/cron/crontabs", "--tmpfs", "/run", "--tmpfs", "/etc/cron.d"]
    apart += ["--bind", empty, "/etc/crontab"]

    def crontab(*words, feed=""):
        return subprocess.run(
            [*apart, "crontab", *words], input=feed, text=True, capture_output=True, check=True
        ).stdout

    crontab("-", feed=f"{OTHER_LINE}\n")
    for every in ("30m", "1m"):
        assert user.harness(*user.schedule("install", "--timer", "cron", every=every), under=apart).code == 0
    other, ours = crontab("-l").splitlines()
    assert (other, KEY in ours) == (OTHER_LINE, False)
    with subprocess.Popen([*apart, "/usr/sbin/cron", "-f"], env={}) as daemon:
        try:
            wait_until(lambda: user.query("SELECT 1 FROM ticks WHERE outcome IS NOT NULL"), seconds=150)
        finally:
            daemon.kill()
    status = user.schedule_status
    assert (status["last_tick"]["outcome"], status["best_score"]) == ("completed", 50)
    assert "promoted" in next(user.ledger.glob("harness-*.log")).read_text()
    assert (user.harness("schedule", "remove", under=apart).code, crontab("-l")) == (0, f"{OTHER_LINE}\n")


def installed_for(user, timer, program):
    """With `program` replaced by one that does nothing, since no such service runs here."""
    (folder := user.home / "bin").mkdir()
    (folder / program).symlink_to("/bin/true")
    user.environment["PATH"] = f"{folder}:{user.environment['PATH']}"
    assert user.harness(*user.schedule("install", "--timer", timer)).code == 0


def test_systemd_accepts_the_units(user):
    installed_for(user, "systemd", "systemctl")
    units = sorted(user.home.glob(".config/systemd/user/*"))
    environment = {"HOME": str(user.home), "XDG_RUNTIME_DIR": str(user.home), "LANG": "C.UTF-8"}

    def verify(**more):
        command = ["systemd-analyze", "--user", "verify", *units]
        return subprocess.run(command, env=environment | more, capture_output=True, text=True)

    assert ([unit.suffix for unit in units], verify().returncode, verify().stderr) == (
        [".service", ".timer"],
        0,
        "",
    )
    understood = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert "Command Line: " in understood
    command = shlex.split(understood.partition("Command Line: ")[2].partition("\n")[0].replace("\\$", "$"))
    assert [command[0], *command[-3:]] == [sys.executable, str(user.task), "--ledger", str(user.ledger)]
    user.harness("schedule", "remove")
    assert not any(unit.exists() for unit in units)


def test_another_parser_reads_the_launchd_agent_and_its_command_runs(user, provider):
    provider.script(ENGINEER, costing(50))
    installed_for(user, "launchd", "launchctl")
    [agent] = user.home.glob("Library/LaunchAgents/*.plist")
    subprocess.run(["plistutil", "-i", agent, "-o", user.home / "binary"], check=True)
    command = plistlib.loads((user.home / "binary").read_bytes(), fmt=plistlib.FMT_BINARY)["ProgramArguments"]
    subprocess.run(command, env={}, cwd="/", check=True)
    assert user.schedule_status["best_score"] == 50
