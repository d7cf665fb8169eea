"""A command can see, signal and group its own processes, and no others."""

import asyncio
import os
import subprocess

import pytest

from harness.sandbox import child
from tests.isolation.landlock.helpers import (
    linux_only,
    run_python,
)
from tests.support.terminal import processes_with, sleeper

pytestmark = linux_only

ENDING_CHILDREN = """
import multiprocessing, os, signal, subprocess, time
with multiprocessing.Pool(1) as pool: pool.apply_async(time.sleep, [60]); time.sleep(0.1)
try: subprocess.run(["sleep", "60"], timeout=0.1)
except subprocess.TimeoutExpired: pass
codes = [subprocess.run("timeout 0.1 sleep 60", shell=True).returncode]
for group_of in (int, os.getpgid):
    leader = subprocess.Popen("sleep 60; true", shell=True, start_new_session=True)
    os.killpg(group_of(leader.pid), signal.SIGKILL)
    codes.append(leader.wait())
"""


@pytest.fixture
def old_kernel(monkeypatch):
    """Has the supervisor use only what the Landlock of Linux 6.8 has."""
    *interpreter, script_path = child.SUPERVISOR_COMMAND
    wrapper = f"""import runpy, sys
sys.path.append({os.path.dirname(script_path)!r})
from confinement import landlock
landlock.version = lambda known=landlock.version(): min(known, 4)
runpy.run_path({script_path!r}, run_name="__main__")"""
    monkeypatch.setattr(child, "SUPERVISOR_COMMAND", [*interpreter, "-c", wrapper])


def test_psutil_sees_its_own_processes_and_no_others(machine):
    seen = machine.run_code(f"""
import psutil
child = subprocess.Popen(["sleep", "60"]); time.sleep(0.3)
in_child = sh("python -c 'import psutil; print(psutil.Process().memory_info().rss > 0)'")
ways = ["/proc/%d/", "/proc/self/../%d/", "/proc/self/root/proc/%d/", "/proc/%d/task/{os.getpid()}/"]
files = [way % {os.getpid()} + name for way in ways for name in ("cmdline", "environ", "mem", "status")]
show({{
    "children": [process.cmdline() for process in psutil.Process().children()],
    "all": len([process.info for process in psutil.process_iter(["cmdline"])]),
    "in a child": in_child,
    "memory": psutil.virtual_memory().total,
    "read": [file for file in files if not error_of(lambda: open(file))],
}})""")
    assert seen["children"] == [["sleep", "60"]]
    assert seen["all"] == 2
    assert seen["in a child"] == "True"
    assert seen["memory"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert seen["read"] == []


def test_an_unreadable_file_cannot_be_opened_through_proc(machine, user_file):
    code = f"""
fd = os.open({str(user_file)!r}, os.O_PATH) if os.path.exists({str(user_file)!r}) else 999
show([error_of(lambda: open(path)) for path in (f"/proc/self/fd/{{fd}}", "/proc/self/root{user_file}")])"""
    assert None not in machine.run_code(code)


def test_a_step_can_end_its_own_children_and_their_groups(machine):
    assert machine.run_code(ENDING_CHILDREN + "show(codes)") == [124, -9, -9]


def test_children_that_keep_changing_groups_do_not_outlive_it(machine):
    forking_code = "import os\nwhile True:\n    os.fork() and os._exit(0)\n    os.setsid()"
    marker = sleeper()
    machine.run_code(
        f"subprocess.Popen(['python', '-c', {forking_code!r}, {marker!r}]); time.sleep(0.5); show([])"
    )
    assert processes_with(marker) == []


@pytest.mark.usefixtures("old_kernel")
async def test_on_an_old_kernel_it_can_end_its_own_children(tmp_path):
    result = await run_python(tmp_path, ENDING_CHILDREN + "print(codes)")
    assert result.stdout == "[124, -9, -9]\n"


@pytest.mark.usefixtures("old_kernel")
def test_on_an_old_kernel_it_can_signal_no_other_process(tmp_path):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as other:
        targets = f"({other.pid}, -{other.pid}, os.getppid(), -os.getppid())"
        code = f"print(*(error_of(lambda: os.kill(target, 15)) for target in {targets}))"
        result = asyncio.run(run_python(tmp_path, code))
        other.kill()
    assert result.stdout.split() == ["EPERM"] * 4
