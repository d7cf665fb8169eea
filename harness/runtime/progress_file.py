"""The file from which `harness jobs status` learns a run's phase and tool, and when it last did anything."""

import time

from harness.events.types import Event, Heartbeat, PhaseStarted, ToolStarted, WaitEnded, Waiting
from harness.ledger.candidates import lane_of
from harness.ledger.status_files import StatusFiles
from harness.text import clock_time

SEARCHING = "searching"
"""The phase of a research run that has passed all the checks at its start."""
_SECONDS_BETWEEN_HEARTBEATS = 1


class ProgressFile:
    """A subscriber to a run's events that keeps the file up to date."""

    def __init__(self, files: StatusFiles) -> None:
        self._files = files
        self._written_at = 0.0
        self._phase = "running"
        self._tool: ToolStarted | None = None

    def update(self, event: Event) -> None:
        match event:
            case PhaseStarted(lane=None):
                self._phase = event.phase
                self._write(event.phase)
                self._note_tool(None)
            case PhaseStarted() if self._tool and lane_of(self._tool.step) == event.lane:
                self._note_tool(None)
            case ToolStarted():
                self._note_tool(event)
            case Waiting():
                times = f"since {clock_time(event.since)}, until {clock_time(event.until)}"
                self._write(f"a wait for the {event.role} {times}")
            case WaitEnded():
                self._write(self._phase)
            case Heartbeat() if time.monotonic() > self._written_at + _SECONDS_BETWEEN_HEARTBEATS:
                self._write(None)

    def _note_tool(self, event: ToolStarted | None) -> None:
        self._tool = event
        self._files.note_tool(_describe_tool(event) if event else None)

    def _write(self, phase: str | None) -> None:
        self._written_at = time.monotonic()
        self._files.note_progress(phase)


def _describe_tool(event: ToolStarted) -> str:
    lane = lane_of(event.step)
    who = event.role if lane is None else f"lane {lane}, {event.role}"
    return f"{who}, turn {event.turn}: {event.tool}"
