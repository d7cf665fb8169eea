"""Running a job under macOS's sandbox-exec."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.sandbox.child import Execution, Finished, ForwardedPort, run_child
from harness.sandbox.readable_paths import DEVICES

_SYSTEM = (
    "/System/Library",
    "/System/Cryptexes",
    "/Library/Developer",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
)
_SETTINGS = ("hw.", "machdep.", "kern.os", "kern.version", "kern.hostname")
# Codex does not start without them.
_PREFERENCES = """(allow user-preference-read)
    (allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple.cfprefs."))
    (allow mach-lookup (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent")
                       (local-name "com.apple.cfprefsd.agent"))"""


async def run_in_seatbelt(job: Execution) -> Finished:
    return await run_child(replace(job, command=["/usr/bin/sandbox-exec", "-p", _profile(job), *job.command]))


def _profile(job: Execution) -> str:
    """A later rule overrides an earlier one, and a rule with no filter covers everything."""
    settings = " ".join(f'(sysctl-name-prefix "{prefix}")' for prefix in _SETTINGS)
    rules = [
        "(version 1) (deny default)",
        "(allow process-exec process-fork file-read-metadata ipc-posix-sem)",
        f"(allow signal (target same-sandbox)) (allow sysctl-read {settings})",
        '(allow file-read-data file-write-data (subpath "/dev/fd"))',
        f'(allow file-read* (literal "/") {_beneath([*job.readable, *_SYSTEM])})',
        f"(allow file-read* file-write* {_beneath([*job.writable, *job.devices, *DEVICES])})",
    ]
    if guarded := [path for path in job.readable if any(folder in path.parents for folder in job.writable)]:
        rules.append(f"(deny file-write* {_beneath(guarded)})")
    if job.masked:
        rules.append(f"(deny file-read* file-write* {_beneath(job.masked)})")
    if job.network != "none":
        rules += ["(allow sysctl-read)", _PREFERENCES]
    if isinstance(job.network, ForwardedPort):
        rules.append(f'(allow network-outbound (remote tcp "localhost:{job.network.port}"))')
    elif job.network == "open":
        rules.append("(allow mach-lookup system-socket network-outbound)")
    return "\n".join(rules)


def _beneath(paths: Iterable[Path | str]) -> str:
    return " ".join(f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths)
