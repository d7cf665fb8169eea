"""Under Landlock, ordinary programs work or say why not, and the user's files stay as they are.

Each case runs as root and as another user, with user namespaces allowed and blocked.
"""

import asyncio
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.sandbox import child
from harness.sandbox.child import Execution, Limits
from harness.sandbox.landlock import run_in_landlock
from harness.sandbox.packages import how_to_get_bubblewrap
from harness.sandbox.readable_paths import installed_software
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, MODEL, install
from tests.support.provider import ENGINEER
from tests.support.terminal import PROGRAM, never_repairing, processes_with, proposes, sleeper

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")

# Starts a command as the given user, with no more rights than ours. It blocks namespaces as Docker does.
LAUNCHER = """
import ctypes, os, struct, sys
libc, user, namespaces = ctypes.CDLL(None), sys.argv[1], sys.argv[2]
if (user == "root") != (os.getuid() == 0):
    name, uid, gid = 0 if user == "root" else 1000, os.getuid(), os.getgid()
    assert libc.unshare(0x10000000) == 0
    maps = {"setgroups": "deny", "uid_map": f"{name} {uid} 1", "gid_map": f"{name} {gid} 1"}
    for file, text in maps.items():
        with open(f"/proc/self/{file}", "w") as setting:
            setting.write(text)
if namespaces == "blocked":
    unshare = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, unshare), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert libc.prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""
# What each case starts with. `show` ends the step, and puts a value in the candidate's record.
PRELUDE = """
import ctypes, errno, fcntl, json, multiprocessing, os, shutil, signal, socket, struct, subprocess, time
def show(value): raise SystemExit(json.dumps(value))
def sh(command): return subprocess.check_output(command, shell=True, text=True).strip()
def error_of(action):
    try: action()
    except OSError as error: return errno.errorcode[error.errno]
def mode(path): return oct(os.stat(path).st_mode & 0o7777)[2:]
"""
SET_FLAGS = 0x40086602
NO_DUMP = 0x40


class Machine:
    def __init__(self, terminal, provider, account, namespaces):
        self.terminal = terminal
        self.provider = provider
        self.is_blocked = namespaces == "blocked"
        self.under = (sys.executable, "-c", LAUNCHER, account, namespaces)
        terminal.environment["HARNESS_SANDBOX"] = "landlock"
        terminal.change("task.toml", '"-S", "program.py"', '"program.py"')

    def let_read(self, folder):
        self.terminal.change("task.toml", "goal", f'sandbox.read = ["{folder}"]\ngoal')

    def records(self, *programs):
        """The fate and the detail of each candidate."""
        terminal = self.terminal
        self.provider.script(ENGINEER, never_repairing(*map(proposes, programs)))
        limits = ("--budget", 10, "--generations", len(programs), "--width", 1)
        result = terminal.harness(
            "run", terminal.task, "--routes", terminal.routes, *limits, under=self.under
        )
        assert result.code == 0, result.err
        return terminal.query("SELECT status, detail FROM candidates WHERE status != 'baseline'")

    def shown(self, body):
        """What this code passes to `show`."""
        program = PRELUDE + "if __name__ == '__main__':\n" + "".join(f" {s}\n" for s in body.splitlines())
        [(_, detail)] = self.records(program)
        said = detail.removeprefix("the build step exited with code 1: ")
        assert said.startswith(("{", "[")), detail
        return json.loads(said.splitlines()[0])


def allows_namespaces():
    return subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0


@pytest.fixture(params=["root-allowed", "root-blocked", "user-allowed", "user-blocked"])
def machine(request, terminal, provider):
    account, namespaces = request.param.split("-")
    is_ours = (account == "root") == (os.getuid() == 0)
    if (namespaces == "allowed" or not is_ours) and not allows_namespaces():
        pytest.skip("this machine blocks user namespaces")
    return Machine(terminal, provider, account, namespaces)


only_allowed = pytest.mark.parametrize("machine", ["root-allowed", "user-allowed"], indirect=True)
only_blocked = pytest.mark.parametrize("machine", ["root-blocked", "user-blocked"], indirect=True)


@pytest.fixture
def precious(tmp_path_factory):
    """A file of the user's."""
    (file := tmp_path_factory.mktemp("data") / "file").write_text("kept")
    file.chmod(0o644)
    return file


def stamp(path):
    """The kernel sets ctime on every change to a mode, time, owner, flag or attribute."""
    return path.stat().st_ctime_ns


def meddling(file):
    """Code that tries each way to change this file or its folder, and leaves the outcomes in `errors`."""
    return f"""
path, folder = {str(file)!r}, {str(file.parent)!r}
fd, beside, libc = os.open(path, os.O_RDONLY), os.open(folder, os.O_PATH), ctypes.CDLL(None)
os.symlink(path, "link"); os.symlink(folder, "way")
names = [path, folder, fd, f"/proc/self/fd/{{fd}}", f"/dev/fd/{{fd}}", "link", "way/file"]
errors = []
for name in names:
    errors.append(error_of(lambda: os.chmod(name, 0o700)))
    errors.append(error_of(lambda: os.utime(name, (1, 1))))
    errors.append(error_of(lambda: os.utime(name)))
    errors.append(error_of(lambda: os.setxattr(name, "user.mark", b"1")))
    error_of(lambda: os.chown(name, os.getuid(), os.getgid()))
errors.append(error_of(lambda: os.chmod("file", 0o700, dir_fd=beside)))
errors.append(error_of(lambda: os.utime("file", dir_fd=beside, follow_symlinks=False)))
errors.append(error_of(lambda: os.link(path, "hard")))
errors.append(error_of(lambda: fcntl.ioctl(fd, {SET_FLAGS}, struct.pack("l", {NO_DUMP}))))
libc.syscall(452, fd, b"", 0o700, 0x1000)
if os.uname().machine == "x86_64":
    libc.syscall(132, path.encode(), None), libc.syscall(235, path.encode(), None)
    libc.syscall(261, beside, b"file", None)
"""


def test_a_step_changes_nothing_about_a_file_that_it_can_read(machine, precious):
    machine.let_read(precious.parent)
    before = stamp(precious), stamp(precious.parent)
    errors = machine.shown(meddling(precious) + "show(errors)")
    assert (stamp(precious), stamp(precious.parent)) == before
    assert None not in errors


def test_a_step_changes_nothing_about_a_file_that_it_cannot_read(machine, precious):
    before = stamp(precious)
    path = str(precious)
    code = f"show([error_of(lambda: os.chmod({path!r}, 0o700)), error_of(lambda: os.utime({path!r}))])"
    assert None not in machine.shown(code)
    assert stamp(precious) == before


def test_a_link_that_is_swapped_during_the_call_gains_nothing(machine, precious):
    machine.let_read(precious.parent)
    before = stamp(precious)
    machine.shown(f"""
open("own", "w").close()
if not os.fork():
    while True:
        for target in ("own", {str(precious)!r}): os.symlink(target, "next"); os.rename("next", "link")
for _ in range(3000): error_of(lambda: os.chmod("link", 0o700))
show([])""")
    assert stamp(precious) == before


def test_an_agent_changes_its_own_files_and_none_of_the_users(machine, provider, precious):
    terminal = machine.terminal
    terminal.environment |= vendors_at(provider)
    provider.script(MODEL, "Done.")
    before = stamp(precious)
    attempts = f"error_of(lambda: os.chmod({str(precious)!r}, 0o700))\nos.chdir(os.environ['TMPDIR'])\n"
    install(terminal, PRELUDE + attempts + "ask(); sh('touch own; chmod 640 own'); finish(mode('own'))")
    terminal.routes.write_text(f'[routes.cheap]\nchain = ["{LINK}"]\n{priced(LINK)}')
    result = terminal.delegate(
        "cheap", "Do it.", "--driver", "none", cwd=terminal.project, under=machine.under
    )
    assert result.json["text"] == "640"
    assert stamp(precious) == before


@pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
def test_not_even_root_changes_the_mode_of_a_device(terminal, provider, sandbox):
    if sandbox == "bubblewrap" and not shutil.which("bwrap", path=os.defpath):
        pytest.skip("bubblewrap is not installed")
    machine = Machine(terminal, provider, "root" if os.getuid() == 0 else "user", "allowed")
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    changed, written = machine.shown("""
same = os.stat("/dev/null").st_mode
show([error_of(lambda: os.chmod("/dev/null", same)), error_of(lambda: open("/dev/null", "w"))])""")
    assert changed in ("EPERM", "EROFS")
    assert written is None


def test_modes_and_times_work_in_its_own_folders(machine):
    found = machine.shown("""
sh("echo true > tool; chmod 644 tool; chmod a+x tool; echo > a; chmod 640 a; touch -d @1000 a; cp -p a b")
sh("mkdir d; cp -p a d; ln d/a d/hard; chmod 604 d/hard; ln -s a d/soft; touch -h -d @7 d/soft")
sh("chmod 751 d; tar cf all.tar d; rm -r d; tar xpf all.tar")
shutil.copy2("a", out := os.environ["HARNESS_OUT"] + "/a")
with open("held", "w") as held: os.fchmod(held.fileno(), 0o444); os.utime(held.fileno(), (5, 5))
names = {"+x": "tool", "cp": "b", "copy2": out, "tar": "d/hard", "folder": "d", "fd": "held"}
found = {how: mode(name) for how, name in names.items()}
show(found | {"times": [os.lstat(name).st_mtime for name in ("b", out, "d/a", "held", "d/soft")]})""")
    assert found.pop("times") == [1000, 1000, 1000, 5, 7]
    assert found == {"+x": "755", "cp": "640", "copy2": "640", "tar": "604", "folder": "751", "fd": "444"}


@pytest.mark.skipif(not shutil.which("gcc", path=os.defpath), reason="gcc is not installed")
def test_a_linked_program_runs(machine):
    source = 'int puts(const char *); int main() { puts("linked"); }'
    code = f"open('a.c', 'w').write({source!r}); show([sh('gcc a.c && ./a.out')])"
    assert machine.shown(code) == ["linked"]


def test_multiprocessing_works(machine):
    found = machine.shown("""
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.shared_memory import SharedMemory
found = {}
for method in ("fork", "spawn", "forkserver"):
    with multiprocessing.get_context(method).Pool(2) as pool: found[method] = pool.map(abs, [-1, -2])
with ProcessPoolExecutor(2) as pool: found["executor"] = list(pool.map(abs, [-1, -2]))
with multiprocessing.Manager() as manager: found["manager"] = list(manager.list([1, 2]))
with multiprocessing.Lock(): found["array"] = multiprocessing.Array("i", [1, 2])[:]
made = SharedMemory(create=True, size=2); made.buf[:2] = b"\\1\\2"
opened = SharedMemory(made.name); found["memory"] = list(opened.buf[:2]); made.unlink()
show(found)""")
    kinds = ("fork", "spawn", "forkserver", "executor", "manager", "array", "memory")
    assert found == {kind: [1, 2] for kind in kinds}


def test_what_joblib_checks_before_it_goes_parallel_works(machine):
    code = """
import _multiprocessing, glob
_multiprocessing.SemLock(0, 0, 1, name="/joblib-1", unlink=True)
for quota in glob.glob("/sys/fs/cgroup/cpu.max") + glob.glob("/sys/fs/cgroup/cpu/cpu.cfs_[qp]*"): open(quota)
show([error_of(lambda: os.mkdir(os.environ.get("JOBLIB_TEMP_FOLDER", "/dev/shm") + "/joblib_memmapping"))])"""
    assert machine.shown(code) == [None]


def test_shared_memory_is_each_steps_own(machine):
    ours, its = (Path("/dev/shm", secrets.token_hex(8)) for _ in range(2))
    opens = "import _posixshmem, os\n_posixshmem.shm_open('/{}', os.O_RDWR{})\n"
    ours.write_text("the machine's")
    try:
        made, later, machines = machine.records(
            opens.format(its.name, " | os.O_CREAT") + PROGRAM,
            opens.format(its.name, ""),
            opens.format(ours.name, ""),
        )
    finally:
        ours.unlink()
    assert made[0] == "not_better"
    assert not its.exists()
    assert "FileNotFoundError" in later[1]
    assert "FileNotFoundError" in machines[1]


def test_psutil_sees_its_own_processes_and_no_others(machine):
    found = machine.shown(f"""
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
    assert found["children"] == [["sleep", "60"]]
    assert found["all"] == 2
    assert found["in a child"] == "True"
    assert found["memory"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert found["read"] == []


def test_proc_is_no_way_round_to_a_closed_file(machine, precious):
    code = f"""
fd = os.open({str(precious)!r}, os.O_PATH) if os.path.exists({str(precious)!r}) else 999
show([error_of(lambda: open(path)) for path in (f"/proc/self/fd/{{fd}}", "/proc/self/root{precious}")])"""
    assert None not in machine.shown(code)


@only_allowed
def test_a_literal_tmp_works_and_is_private(machine, precious):
    name = f"/tmp/{secrets.token_hex(8)}"
    found = machine.shown(f"""
ran = sh("mkdir {name}; cd {name}; echo echo ran > tool; chmod +x tool; {name}/tool")
show({{"ran": ran, "sees ours": os.path.exists({str(precious)!r})}})""")
    assert found["ran"] == "ran"
    assert not found["sees ours"]
    assert not os.path.exists(name)


@only_allowed
def test_what_it_may_read_in_tmp_it_cannot_write(machine, precious):
    machine.let_read(precious.parent)
    machine.shown(f"show([error_of(lambda: open({str(precious)!r}, 'w'))])")
    assert precious.read_text() == "kept"


@only_blocked
@pytest.mark.parametrize(
    "use", ["open('/tmp/{}', 'w')", "os.makedirs('/dev/shm/{}/a')", "os.chdir('/tmp'); open('{}', 'a')"]
)
def test_a_literal_tmp_fails_with_the_cause_even_if_the_error_is_swallowed(machine, use):
    use = use.format(secrets.token_hex(8))
    bare, swallowed = machine.records(PROGRAM + use, PROGRAM + f"try: {use}\nexcept OSError: pass")
    assert swallowed[0] == "invalid"
    assert swallowed[1].startswith("the build step needs a private /tmp or /dev/shm")
    assert bare[1].startswith("the build step exited with code 1")
    assert "Landlock sandbox cannot give it a private /tmp" in bare[1]
    assert "bubblewrap` installs bubblewrap" in bare[1]


@only_blocked
@pytest.mark.parametrize("use", ["os.listdir('/tmp')", "import psutil; psutil.net_io_counters()"])
def test_what_cannot_be_made_private_fails_with_the_cause(machine, use):
    [(_, detail)] = machine.records(PROGRAM + use)
    assert "which it cannot make private" in detail
    assert "bubblewrap` installs bubblewrap" in detail


def test_system_v_memory_fails_with_the_cause(machine):
    [(_, detail)] = machine.records(PROGRAM + "import ctypes; ctypes.CDLL(None).shmget(0, 4096, 0o1600)")
    assert "refused 'shmget'" in detail


def test_a_socket_of_the_users_is_out_of_reach(machine, precious):
    machine.let_read(precious.parent)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(address := str(precious.with_name("s")))
        service.listen()
        errors = machine.shown(f"""
os.symlink({address!r}, "link")
new = lambda: socket.socket(socket.AF_UNIX)
errors = [error_of(lambda: new().connect(path)) for path in ({address!r}, "link")]
show([*errors, error_of(lambda: new().bind({address!r} + "2"))])""")
    assert None not in errors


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


def test_a_step_can_end_its_own_children_and_their_groups(machine):
    assert machine.shown(ENDING_CHILDREN + "show(codes)") == [124, -9, -9]


def test_children_that_keep_changing_groups_do_not_outlive_it(machine):
    hops = "import os\nwhile True:\n    os.fork() and os._exit(0)\n    os.setsid()"
    mark = sleeper()
    machine.shown(f"subprocess.Popen(['python', '-c', {hops!r}, {mark!r}]); time.sleep(0.5); show([])")
    assert processes_with(mark) == []


async def run_python(folder, code):
    (own := folder / "own").mkdir(exist_ok=True)
    environment = {"PATH": os.defpath, "TMPDIR": str(own)}
    software = installed_software(sys.executable)
    limits = Limits(30, 1024, 1, 10)
    job = Execution([sys.executable, "-c", PRELUDE + code], own, environment, software, [own], limits)
    return await run_in_landlock(job)


@pytest.fixture
def old_kernel(monkeypatch):
    """Has the warden use only what the Landlock of Linux 6.8 has."""
    script = f"""import runpy, sys
sys.path.append({os.path.dirname(child.WARDEN[-1])!r})
from confinement import landlock
landlock.version = lambda known=landlock.version(): min(known, 4)
runpy.run_path({child.WARDEN[-1]!r}, run_name="__main__")"""
    monkeypatch.setattr(child, "WARDEN", [*child.WARDEN[:-1], "-c", script])


@pytest.mark.usefixtures("old_kernel")
async def test_on_an_old_kernel_it_can_end_its_own_children(tmp_path):
    assert (await run_python(tmp_path, ENDING_CHILDREN + "print(codes)")).stdout == "[124, -9, -9]\n"


@pytest.mark.usefixtures("old_kernel")
def test_on_an_old_kernel_it_can_signal_no_other_process(tmp_path):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as other:
        targets = f"({other.pid}, -{other.pid}, os.getppid(), -os.getppid())"
        code = f"print(*(error_of(lambda: os.kill(target, 15)) for target in {targets}))"
        done = asyncio.run(run_python(tmp_path, code))
        other.kill()
    assert done.stdout.split() == ["EPERM"] * 4


async def test_a_hard_link_that_the_user_left_is_no_way_to_the_file(tmp_path, precious):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/hard").hardlink_to(precious)
    await run_python(tmp_path, "os.chmod('hard', 0o700)")
    assert precious.stat().st_mode & 0o777 == 0o644


async def test_bad_arguments_get_errors_and_leave_the_warden_answering(tmp_path):
    code = """
libc = ctypes.CDLL(None, use_errno=True)
open("own", "w").close()
calls = [("chmod", None, 0), ("open", ctypes.c_long(-1), 0), ("fchmod", 999, 0), ("chmod", b"", 0)]
for name, *arguments in [*calls, ("chmod", b"x" * 5000, 0)]:
    getattr(libc, name)(*arguments); print(errno.errorcode[ctypes.get_errno()])
os.chmod("own", 0o640); print(mode("own"))"""
    done = await run_python(tmp_path, code)
    assert done.stdout.split() == ["EFAULT", "EFAULT", "EBADF", "ENOENT", "ENAMETOOLONG", "640"]


@pytest.mark.parametrize(
    ("manager", "command"),
    [("apt-get", "apt-get install"), ("dnf", "dnf install"), ("pacman", "pacman -S"), ("apk", "apk add")],
)
def test_the_advice_is_for_this_systems_package_manager(monkeypatch, manager, command):
    monkeypatch.setattr(shutil, "which", lambda name, path: name == manager)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert f"`sudo {command} bubblewrap`" in how_to_get_bubblewrap()
