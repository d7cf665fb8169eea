"""The macOS sandbox, Seatbelt. `sandbox-exec` runs a command under a profile of what it may do."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.sandbox.child import run_child
from harness.sandbox.execution import Execution, Finished, ForwardedPort
from harness.sandbox.readable_paths import STANDARD_DEVICES

_SYSTEM_PATHS = (
    "/System/Library",
    "/System/Cryptexes",
    "/Library/Developer",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
)
# The kernel's settings (sysctl) that every command may read.
_SYSCTL_PREFIXES = ("hw.", "machdep.", "kern.os", "kern.version", "kern.hostname")
# Codex does not start unless it can read the user's preferences.
_PREFERENCE_RULES = """(allow user-preference-read)
    (allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple.cfprefs."))
    (allow mach-lookup (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent")
                       (local-name "com.apple.cfprefsd.agent"))"""


async def run_in_seatbelt(execution: Execution) -> Finished:
    """Run a command under `sandbox-exec`."""
    command = ["/usr/bin/sandbox-exec", "-p", _profile(execution), *execution.command]
    return await run_child(replace(execution, command=command))


def _profile(execution: Execution) -> str:
    """Write the profile. A later rule overrides an earlier one, and one with no filter covers all."""
    sysctl_filters = " ".join(f'(sysctl-name-prefix "{prefix}")' for prefix in _SYSCTL_PREFIXES)
    rules = [
        "(version 1) (deny default)",
        "(allow process-exec process-fork file-read-metadata ipc-posix-sem)",
        f"(allow signal (target same-sandbox)) (allow sysctl-read {sysctl_filters})",
        *_file_rules(execution),
        *_network_rules(execution),
    ]
    return "\n".join(rules)


def _file_rules(execution: Execution) -> list[str]:
    readable = _subpath_filters([*execution.readable, *_SYSTEM_PATHS])
    writable = _subpath_filters([*execution.writable, *execution.devices, *STANDARD_DEVICES])
    rules = [
        '(allow file-read-data file-write-data (subpath "/dev/fd"))',
        f'(allow file-read* (literal "/") {readable})',
        f"(allow file-read* file-write* {writable})",
    ]
    read_only_inside_writable = [
        path for path in execution.readable if any(folder in path.parents for folder in execution.writable)
    ]
    if read_only_inside_writable:
        rules.append(f"(deny file-write* {_subpath_filters(read_only_inside_writable)})")
    if execution.masked:
        rules.append(f"(deny file-read* file-write* {_subpath_filters(execution.masked)})")
    return rules


def _network_rules(execution: Execution) -> list[str]:
    """The rules for a command that has some network, which is an agent."""
    network = execution.network
    if network == "none":
        return []
    rules = ["(allow sysctl-read)", _PREFERENCE_RULES]
    if isinstance(network, ForwardedPort):
        rules.append(f'(allow network-outbound (remote tcp "localhost:{network.port}"))')
    elif network == "open":
        rules.append("(allow mach-lookup system-socket network-outbound)")
    return rules


def _subpath_filters(paths: Iterable[Path | str]) -> str:
    """Filters that match each of these paths, and all that is under it."""
    quoted_paths = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
    return " ".join(f"(subpath {quoted})" for quoted in quoted_paths)
