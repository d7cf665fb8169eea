"""The small files in a run's folder, through which other processes follow the run and ask it to stop.

Unlike a signal, a file reaches a run in another container, and cannot hit an unrelated process.
"""

import os
from contextlib import suppress
from pathlib import Path

from harness.ledger.locks import is_locked


class StatusFiles:
    """One run's status files. A run goes on even if it cannot write them."""

    def __init__(self, run_folder: Path) -> None:
        self.lock = run_folder / "lock"
        """Held by the process that works on the run."""
        self._stop = run_folder / "stop"
        self._pulse = run_folder / "pulse"
        self._progress = run_folder / "progress"
        self._tool = run_folder / "tool"

    def is_alive(self) -> bool:
        """Say whether some process is working on the run now."""
        return is_locked(self.lock)

    def ask_to_stop(self) -> None:
        """Ask the run to stop. Each request is one byte of the file."""
        with self._stop.open("a") as file:
            file.write(".")

    def times_asked_to_stop(self) -> int:
        """Count the requests to stop since the run last started."""
        try:
            return self._stop.stat().st_size
        except OSError:
            return 0

    def forget_requests_to_stop(self) -> None:
        self._stop.unlink(missing_ok=True)

    def note_pulse(self) -> None:
        """Show that the run's event loop is turning. A suspended process still holds its lock."""
        with suppress(OSError):
            self._pulse.touch()

    def end_pulse(self) -> None:
        with suppress(OSError):
            self._pulse.unlink()

    def last_pulse(self) -> float | None:
        """Return when the run's event loop last showed that it turns. None if it has not, or has ended."""
        return _written_at(self._pulse)

    def note_progress(self, phase: str | None) -> None:
        """Write the run's phase. With no phase, only note that the run has made progress."""
        with suppress(OSError):
            if phase:
                self._progress.write_text(phase)
            else:
                self._progress.touch()

    def last_progress(self) -> float | None:
        """Return when the run last made progress. None if it has not yet."""
        return _written_at(self._progress)

    def phase(self) -> str:
        """Return what the run is doing. Empty until the run says."""
        return _first_line(self._progress)

    def note_tool(self, tool: str | None) -> None:
        """Write the latest turn and tool of the run's phase, or say that there is none."""
        with suppress(OSError):
            if tool:
                # Over the old line, since truncating a file can force it to disk. Only the first line counts.
                with open(os.open(self._tool, os.O_WRONLY | os.O_CREAT, 0o666), "wb", buffering=0) as out:
                    out.write(f"{tool}\n".encode())
            else:
                self._tool.unlink(missing_ok=True)

    def tool(self) -> str | None:
        """Return the latest turn and tool of the run's phase, if it has had one."""
        return _first_line(self._tool) or None

    def forget_progress(self) -> None:
        """Clear the phase and tool that an earlier process of the run left."""
        self._progress.unlink(missing_ok=True)
        self._tool.unlink(missing_ok=True)


def _written_at(file: Path) -> float | None:
    with suppress(OSError):
        return file.stat().st_mtime
    return None


def _first_line(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    return ""
