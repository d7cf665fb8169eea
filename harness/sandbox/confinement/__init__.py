"""The Landlock sandbox, as it runs inside a command's process supervisor on Linux.

Two features of the kernel confine the command:

- Landlock lets a process with no privileges restrict itself, and all its children, to a list of paths.
- seccomp runs a filter on each system call. The filter allows the call, refuses it, or suspends the caller
  and passes the call to another process to answer. Here that process is the supervisor.

Start with `syscall_supervisor.py`, which sets up both and gives each suspended call to a handler.

`process_supervisor.py` loads this package by path, so its imports are relative. Every command waits for
those imports, so they are few, and of the standard library alone. That is also why there are no dataclasses
or enums here, and why `_socket` and `_thread` take the place of `socket` and `threading`.
"""
