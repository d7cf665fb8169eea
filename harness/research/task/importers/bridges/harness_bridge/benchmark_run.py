"""The `benchmark` bridge: runs the command of a benchmark.json, and reads the score that it writes."""

from __future__ import annotations

import ctypes
import json
import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .processes import wait_and_kill_orphans

if TYPE_CHECKING:
    from .schemas import BenchmarkOptions, BridgeResult

_SANDBOX_PROGRAMS = ("bwrap", "sandbox-exec")

# From inotify(7).
_IN_CLOSE_WRITE = 0x8
_IN_OPEN = 0x20
_IN_MOVED_FROM = 0x40
_IN_MOVED_TO = 0x80
_EVENT_HEADER = struct.Struct("iIII")
_OVERFLOW_WATCH = -1
_READ_BYTES = 1 << 16


def run(options: BenchmarkOptions, environment: dict[str, str]) -> BridgeResult:
    """Run the benchmark and return its score. Exit if it fails, or if its score cannot be trusted."""
    score_file = Path(options["score_path"])
    score_file.parent.mkdir(parents=True, exist_ok=True)
    inotify = _watch_folder(score_file.parent)
    try:
        script = subprocess.Popen(options["command"], env={**environment, "PATH": _path_without_sandboxes()})
    except (OSError, IndexError) as error:
        sys.exit(f"benchmarkCommand cannot start: {error}")
    exit_code, had_orphans = wait_and_kill_orphans(script)
    if exit_code:
        sys.exit(exit_code)
    # The script writes the score last, unless a process has outlived the program.
    if had_orphans and inotify is not None and _may_be_rewritten(inotify, score_file.name):
        sys.exit(f"a process was left running and {score_file} was rewritten, so the score does not count")
    try:
        document = json.loads(score_file.read_bytes())
        return {"valid": True, "score": document["score"], "metrics": document.get("metrics")}
    except (OSError, ValueError, LookupError, TypeError):
        sys.exit(f'the benchmark left no JSON with a "score" in {score_file}')


def _path_without_sandboxes() -> str:
    """Build a folder of links to every program on the PATH, except sandboxes.

    The benchmark's own sandbox cannot start inside ours, and it goes without one only if it finds none.
    """
    links = Path(os.environ["TMPDIR"], "bin")
    links.mkdir()
    cargo_programs = Path(os.environ.get("CARGO_HOME", "/"), "bin")
    for folder in (cargo_programs, *map(Path, os.get_exec_path())):
        for program in folder.glob("*"):
            if program.name not in _SANDBOX_PROGRAMS and not (links / program.name).is_symlink():
                (links / program.name).symlink_to(program)
    return str(links)


def _watch_folder(folder: Path) -> int | None:
    """Start recording writes in a folder. Return the inotify descriptor, or None if the system has none."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "inotify_init1"):
        return None
    inotify = int(libc.inotify_init1(os.O_NONBLOCK))
    if inotify < 0:
        return None
    # The kernel merges identical events in a row, so also ask for those that come between two writes.
    mask = _IN_CLOSE_WRITE | _IN_OPEN | _IN_MOVED_FROM | _IN_MOVED_TO
    libc.inotify_add_watch(inotify, os.fsencode(folder), mask)
    return inotify


def _may_be_rewritten(inotify: int, file_name: str) -> bool:
    """Whether the file was written more than once, or events were lost so that we cannot tell."""
    writes = 0
    for watch, mask, name in _read_events(inotify):
        if watch == _OVERFLOW_WATCH:
            return True
        if mask & (_IN_CLOSE_WRITE | _IN_MOVED_TO) and name == os.fsencode(file_name):
            writes += 1
    return writes > 1


def _read_events(inotify: int) -> Iterator[tuple[int, int, bytes]]:
    """Yield the watch descriptor, mask and file name of each queued event."""
    with suppress(BlockingIOError):
        while data := os.read(inotify, _READ_BYTES):
            offset = 0
            while offset < len(data):
                watch, mask, _cookie, name_length = _EVENT_HEADER.unpack_from(data, offset)
                name_start = offset + _EVENT_HEADER.size
                offset = name_start + name_length
                yield watch, mask, data[name_start:offset].rstrip(b"\0")
