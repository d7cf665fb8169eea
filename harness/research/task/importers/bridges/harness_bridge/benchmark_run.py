"""Running the script of a benchmark.json, and reading its score."""

from __future__ import annotations

import ctypes
import json
import os
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .processes import finish

_CLOSE_WRITE, _OPEN, _MOVED_FROM, _MOVED_TO = 0x8, 0x20, 0x40, 0x80
_EVENT = struct.Struct("iIII")
_LOST_EVENTS = -1


def run(orders: dict[str, Any], environment: dict[str, str]) -> dict[str, Any]:
    score_file = Path(orders["score_path"])
    score_file.parent.mkdir(parents=True, exist_ok=True)
    watcher = _watch(score_file.parent)
    try:
        script = subprocess.Popen(orders["command"], env={**environment, "PATH": _path_without_sandboxes()})
    except (OSError, IndexError) as error:
        sys.exit(f"benchmarkCommand cannot start: {error}")
    code, had_orphans = finish(script)
    if code:
        sys.exit(code)
    # The script writes last, unless something has outlived the program.
    if had_orphans and watcher is not None and _writes(watcher, score_file.name) > 1:
        sys.exit(f"a process was left running and {score_file} was rewritten, so the score does not count")
    try:
        result = json.loads(score_file.read_bytes())
        return {"valid": True, "score": result["score"], "metrics": result.get("metrics")}
    except (OSError, ValueError, LookupError, TypeError):
        sys.exit(f'the benchmark left no JSON with a "score" in {score_file}')


def _path_without_sandboxes() -> str:
    """Its own sandbox cannot start inside ours, and it goes without one only if it finds none."""
    programs = Path(os.environ["TMPDIR"], "bin")
    programs.mkdir()
    for folder in (Path(os.environ.get("CARGO_HOME", "/"), "bin"), *map(Path, os.get_exec_path())):
        for file in folder.glob("*"):
            if file.name not in ("bwrap", "sandbox-exec") and not (programs / file.name).is_symlink():
                (programs / file.name).symlink_to(file)
    return str(programs)


def _watch(folder: Path) -> int | None:
    """An inotify descriptor, where the system gives one."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "inotify_init1") or (watcher := libc.inotify_init1(os.O_NONBLOCK)) < 0:
        return None
    # With the events that come between writes, since the kernel folds like ones that follow each other.
    libc.inotify_add_watch(watcher, os.fsencode(folder), _CLOSE_WRITE | _OPEN | _MOVED_FROM | _MOVED_TO)
    return int(watcher)


def _writes(watcher: int, name: str) -> int:
    count = 0
    with suppress(BlockingIOError):
        while events := os.read(watcher, 1 << 16):
            while events:
                source, kind, _, length = _EVENT.unpack_from(events)
                about, events = events[_EVENT.size :][:length], events[_EVENT.size + length :]
                is_write = kind & (_CLOSE_WRITE | _MOVED_TO) and about.rstrip(b"\0") == os.fsencode(name)
                count += 2 if source == _LOST_EVENTS else bool(is_write)
    return count
