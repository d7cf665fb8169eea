"""/tmp, shared memory and Unix sockets are private to a command, or it is told why it cannot use them."""

import os
import secrets
import socket
from pathlib import Path

import pytest

from tests.isolation.landlock.helpers import (
    linux_only,
    with_namespaces,
    without_namespaces,
)
from tests.support.terminal import PROGRAM

pytestmark = linux_only


def test_multiprocessing_works(machine):
    seen = machine.run_code("""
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
    assert seen == {kind: [1, 2] for kind in kinds}


def test_what_joblib_checks_before_it_goes_parallel_works(machine):
    code = """
import _multiprocessing, glob
_multiprocessing.SemLock(0, 0, 1, name="/joblib-1", unlink=True)
for quota in glob.glob("/sys/fs/cgroup/cpu.max") + glob.glob("/sys/fs/cgroup/cpu/cpu.cfs_[qp]*"): open(quota)
show([error_of(lambda: os.mkdir(os.environ.get("JOBLIB_TEMP_FOLDER", "/dev/shm") + "/joblib_memmapping"))])"""
    assert machine.run_code(code) == [None]


def test_shared_memory_is_each_steps_own(machine):
    outside_file = Path("/dev/shm", secrets.token_hex(8))
    step_file = Path("/dev/shm", secrets.token_hex(8))
    opens = "import _posixshmem, os\n_posixshmem.shm_open('/{}', os.O_RDWR{})\n"
    outside_file.write_text("the machine's")
    try:
        creator, later_step, outside_reader = machine.evaluate(
            opens.format(step_file.name, " | os.O_CREAT") + PROGRAM,
            opens.format(step_file.name, ""),
            opens.format(outside_file.name, ""),
        )
    finally:
        outside_file.unlink()
    assert creator.status == "not_better"
    assert not step_file.exists()
    assert "FileNotFoundError" in later_step.detail
    assert "FileNotFoundError" in outside_reader.detail


@with_namespaces
def test_a_literal_tmp_works_and_is_private(machine, user_file):
    name = f"/tmp/{secrets.token_hex(8)}"
    seen = machine.run_code(f"""
ran = sh("mkdir {name}; cd {name}; echo echo ran > tool; chmod +x tool; {name}/tool")
show({{"ran": ran, "sees ours": os.path.exists({str(user_file)!r})}})""")
    assert seen["ran"] == "ran"
    assert not seen["sees ours"]
    assert not os.path.exists(name)


@without_namespaces
@pytest.mark.parametrize(
    "use", ["open('/tmp/{}', 'w')", "os.makedirs('/dev/shm/{}/a')", "os.chdir('/tmp'); open('{}', 'a')"]
)
def test_a_literal_tmp_fails_with_the_cause_even_if_the_error_is_swallowed(machine, use):
    use = use.format(secrets.token_hex(8))
    raised, swallowed = machine.evaluate(PROGRAM + use, PROGRAM + f"try: {use}\nexcept OSError: pass")
    assert swallowed.status == "invalid"
    assert swallowed.detail.startswith("the build step needs a private /tmp or /dev/shm")
    assert raised.detail.startswith("the build step exited with code 1")
    assert "Landlock sandbox cannot give it a private /tmp" in raised.detail
    assert "bubblewrap` installs bubblewrap" in raised.detail


@with_namespaces
def test_a_readable_file_in_tmp_cannot_be_written(machine, user_file):
    machine.allow_reading(user_file.parent)
    machine.run_code(f"show([error_of(lambda: open({str(user_file)!r}, 'w'))])")
    assert user_file.read_text() == "kept"


@without_namespaces
@pytest.mark.parametrize("use", ["os.listdir('/tmp')", "import psutil; psutil.net_io_counters()"])
def test_what_cannot_be_made_private_fails_with_the_cause(machine, use):
    [outcome] = machine.evaluate(PROGRAM + use)
    assert "which it cannot make private" in outcome.detail
    assert "bubblewrap` installs bubblewrap" in outcome.detail


def test_system_v_memory_fails_with_the_cause(machine):
    [outcome] = machine.evaluate(PROGRAM + "import ctypes; ctypes.CDLL(None).shmget(0, 4096, 0o1600)")
    assert "refused 'shmget'" in outcome.detail


def test_a_socket_of_the_users_is_out_of_reach(machine, user_file):
    machine.allow_reading(user_file.parent)
    with socket.socket(socket.AF_UNIX) as service:
        address = str(user_file.with_name("s"))
        service.bind(address)
        service.listen()
        errors = machine.run_code(f"""
os.symlink({address!r}, "link")
new = lambda: socket.socket(socket.AF_UNIX)
errors = [error_of(lambda: new().connect(path)) for path in ({address!r}, "link")]
show([*errors, error_of(lambda: new().bind({address!r} + "2"))])""")
    assert None not in errors
