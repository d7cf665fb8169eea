"""Confining a command with Landlock and seccomp, and answering the system calls that seccomp suspends."""

from __future__ import annotations

import errno
import os
import sys
from _thread import start_new_thread

from . import attributes, denials, landlock, mounts, processes, seccomp, temp_folders
from .folders import WritableFolders
from .kernel import drop_capabilities, os_error, syscall_numbers
from .sockets import SOCKET_CALLS, UnixSocketHandler
from .syscall_request import (
    AT_FDCWD,
    SyscallRequest,
    UnreadableMemoryError,
    all_callers_exited,
    as_c_int,
    enable_fast_wakeup,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

    # Returns the call's result, or None to let the kernel run the call. Raises OSError to fail it.
    Handler = Callable[[SyscallRequest], int | None]
else:
    import _socket as socket

# These make shared memory, semaphores and message queues that the whole machine can reach.
_MACHINE_WIDE_IPC_CALLS = ("shmget", "semget", "msgget", "mq_open")
_OPEN_CALLS = ("open", "openat", "creat")
_CALLS_THAT_LANDLOCK_CHECKS = (*_OPEN_CALLS, *temp_folders.CREATE_CALLS, *temp_folders.UNLINK_CALLS)
# bubblewrap gives a command its own of these. Here they are the machine's, so Landlock denies them.
_SHARED_PATHS = ("/proc/net/", "/dev/ptmx")
_DESCRIPTOR_BYTES = 4


class SyscallSupervisor:
    """Confines one command, and answers its suspended system calls on a thread of the process supervisor.

    Create it before the fork. Then the child calls `confine_child`, and the parent `start_serving`.
    """

    def __init__(
        self,
        *,
        readable: list[str],
        writable: list[str],
        devices: list[str],
        listable: list[str],
        network: int | str,
        temp_folder: str,
        mount_temp_folder: bool,
        denial_log_fd: int,
    ) -> None:
        """The arguments are the fields of `LandlockConfig`, which explains them."""
        os.set_inheritable(denial_log_fd, False)
        self._denial_log = denials.DenialLog(denial_log_fd)
        self._process_groups = processes.ProcessGroupHandler()
        self._temp_emulator: temp_folders.TempFolderEmulator | None = None
        if mount_temp_folder:
            mounts.mount_private_temp(temp_folder, readable=readable, writable=writable)
            writable = [*writable, *mounts.TEMP_FOLDERS]
        else:
            granted = [*readable, *writable, *listable]
            granted += [os.path.realpath(path) for path in granted]
            self._temp_emulator = temp_folders.TempFolderEmulator(temp_folder, granted, self._denial_log)
        self._writable_folders = WritableFolders(writable)
        self._readable = readable
        self._writable = [*writable, *devices]
        self._listable = listable
        self._network = network
        self._can_read_all_of_proc = "/proc" in readable
        self._handlers = self._choose_handlers()
        self._parent_socket, self._child_socket = socket.socketpair()

    def confine_child(self) -> None:
        """In the child: apply Landlock and seccomp, and send the filter's listener to the parent."""
        landlock.restrict(
            readable=self._readable, writable=self._writable, listable=self._listable, network=self._network
        )
        listener = seccomp.install_filter(self._network, list(self._handlers))
        # SCM_RIGHTS is how a Unix socket carries a descriptor to another process.
        packed_listener = listener.to_bytes(_DESCRIPTOR_BYTES, sys.byteorder)
        self._child_socket.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed_listener)])
        os.close(listener)

    def start_serving(self) -> None:
        """In the parent: start the thread that answers the child's calls."""
        self._child_socket.close()
        start_new_thread(self._serve, ())

    def freeze_process_groups(self) -> None:
        """Keep every process in its group from now on, so that none escapes while they are killed."""
        self._process_groups.freeze()

    def _choose_handlers(self) -> dict[str, Handler]:
        """The handler for each system call that must be supervised, for this command on this kernel."""
        handlers: dict[str, Handler] = {}

        def register(syscalls: tuple[str, ...], handler: Handler) -> None:
            handlers.update(dict.fromkeys(syscalls, handler))

        file_attributes = attributes.FileAttributeHandler(self._writable_folders)
        register(attributes.MODE_CALLS, file_attributes.set_mode)
        register(attributes.TIME_CALLS, file_attributes.set_times)
        register(attributes.SET_XATTR_CALLS, file_attributes.set_xattr)
        register(attributes.REMOVE_XATTR_CALLS, file_attributes.remove_xattr)
        register(_MACHINE_WIDE_IPC_CALLS, self._deny_machine_wide_ipc)
        if self._temp_emulator or not self._can_read_all_of_proc:
            register(_OPEN_CALLS, self._open)
        if self._temp_emulator:
            register(tuple(temp_folders.CREATE_CALLS), self._temp_emulator.create)
            register(temp_folders.UNLINK_CALLS, self._temp_emulator.unlink)
        if self._network == "none":
            sockets = UnixSocketHandler(self._writable_folders, self._denial_log)
            handlers["bind"] = sockets.bind
            handlers["connect"] = sockets.connect
        if landlock.version() < landlock.SIGNALS_VERSION:
            register(processes.SIGNAL_CALLS, processes.check_signal)
        if os.path.exists("/proc/thread-self/children"):  # by which the process supervisor finds other groups
            register(processes.GROUP_CALLS, self._process_groups.change_group)
        return handlers

    def _serve(self) -> None:
        """Answer suspended calls until the command's last process has exited."""
        listener = self._receive_listener()
        if listener is None:
            return  # the child could not be confined, and says why
        drop_capabilities()  # so that we do nothing for the command that it could not do
        enable_fast_wakeup(listener)
        syscall_names = {number: name for name, number in syscall_numbers().items()}
        while True:
            try:
                request = SyscallRequest(listener, syscall_names)
            except (FileNotFoundError, InterruptedError):  # the caller was killed or interrupted
                if all_callers_exited(listener):
                    return
                continue
            if request.syscall in SOCKET_CALLS:
                self._handle_on_new_thread(request)
            else:
                self._handle(request)

    def _receive_listener(self) -> int | None:
        _, attachments, _, _ = self._parent_socket.recvmsg(1, socket.CMSG_SPACE(_DESCRIPTOR_BYTES))
        if not attachments:
            return None
        _, _, packed_listener = attachments[0]
        return int.from_bytes(packed_listener, sys.byteorder)

    def _handle_on_new_thread(self, request: SyscallRequest) -> None:
        try:
            start_new_thread(self._handle, (request,))
        except RuntimeError:
            request.fail(errno.EAGAIN)

    def _handle(self, request: SyscallRequest) -> None:
        """Run a call's handler, and answer the call whatever happens there."""
        try:
            result = self._handlers[request.syscall](request)
        except UnreadableMemoryError:
            self._denial_log.record(denials.UNREADABLE_MEMORY, request.syscall)
            if request.syscall in _CALLS_THAT_LANDLOCK_CHECKS:
                request.let_through()
            else:
                request.fail(errno.EPERM)
        except OSError as error:
            request.fail(error.errno or errno.EPERM)
        except (ValueError, OverflowError, RecursionError):  # no argument may end this thread
            request.fail(errno.EINVAL)
        else:
            if result is None:
                request.let_through()
            else:
                request.succeed(result)

    def _open(self, request: SyscallRequest) -> int | None:
        """Answer an open under /proc, /tmp or /dev/shm. Let any other through, for Landlock to check."""
        folder_fd, path_address, raw_flags, mode = _openat_arguments(request)
        path = request.read_absolute_path(folder_fd, path_address)
        flags = as_c_int(raw_flags)
        if path.startswith(_SHARED_PATHS):
            self._denial_log.record(denials.SHARED_PATH, path)
        if path.startswith("/proc/") and not self._can_read_all_of_proc:
            return processes.open_in_proc(request, path, flags)
        if self._temp_emulator and path.startswith(mounts.TEMP_FOLDERS):
            return self._temp_emulator.open(request, path, flags=flags, mode=mode)
        return None

    def _deny_machine_wide_ipc(self, request: SyscallRequest) -> int:
        self._denial_log.record(denials.SYSTEM_V_IPC, request.syscall)
        raise os_error(errno.EPERM)


def _openat_arguments(request: SyscallRequest) -> tuple[int, ...]:
    """The arguments of any of `_OPEN_CALLS` as openat takes them: folder, path, flags and mode."""
    arguments = request.arguments
    if request.syscall == "creat":
        return (AT_FDCWD, arguments[0], os.O_CREAT | os.O_WRONLY | os.O_TRUNC, arguments[1])
    if request.syscall == "open":
        return (AT_FDCWD, *arguments[:3])
    return arguments[:4]
