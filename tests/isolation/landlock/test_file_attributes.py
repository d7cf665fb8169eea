"""A command can change the modes, times and attributes of its own files, and of no others."""

import os
import shutil

import pytest

from tests.isolation.landlock.helpers import (
    OUR_ACCOUNT,
    PRELUDE,
    Machine,
    linux_only,
    run_python,
)
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, MODEL, install

pytestmark = linux_only

# The ioctl request that sets a file's flags, and one such flag.
SET_FLAGS = 0x40086602
NO_DUMP = 0x40


def change_time(path):
    """The kernel sets ctime on every change to a mode, time, owner, flag or attribute."""
    return path.stat().st_ctime_ns


def code_that_tampers_with(file):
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


def test_a_step_changes_nothing_about_a_file_that_it_can_read(machine, user_file):
    machine.allow_reading(user_file.parent)
    file_before = change_time(user_file)
    folder_before = change_time(user_file.parent)
    errors = machine.run_code(code_that_tampers_with(user_file) + "show(errors)")
    assert change_time(user_file) == file_before
    assert change_time(user_file.parent) == folder_before
    assert None not in errors


def test_a_step_changes_nothing_about_a_file_that_it_cannot_read(machine, user_file):
    before = change_time(user_file)
    path = str(user_file)
    code = f"show([error_of(lambda: os.chmod({path!r}, 0o700)), error_of(lambda: os.utime({path!r}))])"
    assert None not in machine.run_code(code)
    assert change_time(user_file) == before


def test_swapping_a_link_during_chmod_does_not_change_the_users_file(machine, user_file):
    machine.allow_reading(user_file.parent)
    before = change_time(user_file)
    machine.run_code(f"""
open("own", "w").close()
if not os.fork():
    while True:
        for target in ("own", {str(user_file)!r}): os.symlink(target, "next"); os.rename("next", "link")
for _ in range(3000): error_of(lambda: os.chmod("link", 0o700))
show([])""")
    assert change_time(user_file) == before


async def test_a_users_file_cannot_be_changed_through_a_hard_link_that_they_left(tmp_path, user_file):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/hard").hardlink_to(user_file)
    await run_python(tmp_path, "os.chmod('hard', 0o700)")
    assert user_file.stat().st_mode & 0o777 == 0o644


def test_an_agent_changes_its_own_files_and_none_of_the_users(machine, provider, user_file):
    terminal = machine.terminal
    terminal.environment |= vendors_at(provider)
    provider.script(MODEL, "Done.")
    before = change_time(user_file)
    attempts = f"error_of(lambda: os.chmod({str(user_file)!r}, 0o700))\nos.chdir(os.environ['TMPDIR'])\n"
    install(terminal, PRELUDE + attempts + "ask(); sh('touch own; chmod 640 own'); finish(mode('own'))")
    terminal.routes.write_text(f'[routes.cheap]\nchain = ["{LINK}"]\n{priced(LINK)}')
    result = terminal.delegate(
        "cheap", "Do it.", "--driver", "none", cwd=terminal.project, under=machine.launcher
    )
    assert result.json["text"] == "640"
    assert change_time(user_file) == before


@pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
def test_not_even_root_changes_the_mode_of_a_device(terminal, provider, sandbox):
    if sandbox == "bubblewrap" and not shutil.which("bwrap", path=os.defpath):
        pytest.skip("bubblewrap is not installed")
    machine = Machine(terminal, provider, account=OUR_ACCOUNT, namespaces="allowed")
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    chmod_error, write_error = machine.run_code("""
same = os.stat("/dev/null").st_mode
show([error_of(lambda: os.chmod("/dev/null", same)), error_of(lambda: open("/dev/null", "w"))])""")
    assert chmod_error in ("EPERM", "EROFS")
    assert write_error is None


def test_modes_and_times_work_in_its_own_folders(machine):
    seen = machine.run_code("""
sh("echo true > tool; chmod 644 tool; chmod a+x tool; echo > a; chmod 640 a; touch -d @1000 a; cp -p a b")
sh("mkdir d; cp -p a d; ln d/a d/hard; chmod 604 d/hard; ln -s a d/soft; touch -h -d @7 d/soft")
sh("chmod 751 d; tar cf all.tar d; rm -r d; tar xpf all.tar")
shutil.copy2("a", out := os.environ["HARNESS_OUT"] + "/a")
with open("held", "w") as held: os.fchmod(held.fileno(), 0o444); os.utime(held.fileno(), (5, 5))
names = {"+x": "tool", "cp": "b", "copy2": out, "tar": "d/hard", "folder": "d", "fd": "held"}
found = {how: mode(name) for how, name in names.items()}
show(found | {"times": [os.lstat(name).st_mtime for name in ("b", out, "d/a", "held", "d/soft")]})""")
    assert seen.pop("times") == [1000, 1000, 1000, 5, 7]
    assert seen == {"+x": "755", "cp": "640", "copy2": "640", "tar": "604", "folder": "751", "fd": "444"}


@pytest.mark.skipif(not shutil.which("gcc", path=os.defpath), reason="gcc is not installed")
def test_a_linked_program_runs(machine):
    source = 'int puts(const char *); int main() { puts("linked"); }'
    code = f"open('a.c', 'w').write({source!r}); show([sh('gcc a.c && ./a.out')])"
    assert machine.run_code(code) == ["linked"]


async def test_bad_arguments_get_errors_and_leave_the_supervisor_answering(tmp_path):
    code = """
libc = ctypes.CDLL(None, use_errno=True)
open("own", "w").close()
calls = [("chmod", None, 0), ("open", ctypes.c_long(-1), 0), ("fchmod", 999, 0), ("chmod", b"", 0)]
for name, *arguments in [*calls, ("chmod", b"x" * 5000, 0)]:
    getattr(libc, name)(*arguments); print(errno.errorcode[ctypes.get_errno()])
os.chmod("own", 0o640); print(mode("own"))"""
    result = await run_python(tmp_path, code)
    assert result.stdout.split() == ["EFAULT", "EFAULT", "EBADF", "ENOENT", "ENAMETOOLONG", "640"]
