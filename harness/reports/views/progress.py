"""Where a running search stands. Unlike the other views, this is built from the run's events."""

import time
from collections import Counter
from dataclasses import dataclass, field

from harness.events.types import Event, PhaseStarted, SearchUpdated, ToolStarted, WaitEnded, Waiting
from harness.ledger.candidates import CandidateStatus, lane_of


@dataclass
class Progress:
    """The state that a search's events add up to. The live panel and the dashboard both show it."""

    baseline: float | None = None
    best: float | None = None
    lanes: dict[int, PhaseStarted] = field(default_factory=dict)
    """The latest phase of each lane."""
    tools: dict[int, ToolStarted] = field(default_factory=dict)
    """The latest tool that each lane has used in that phase."""
    since: dict[int, float] = field(default_factory=dict)
    """When each lane last began a phase or a tool."""
    phase: str | None = None
    """The run's own latest phase."""
    statuses: Counter[CandidateStatus] = field(default_factory=Counter)
    waits: dict[int, Waiting] = field(default_factory=dict)
    """The latest news of each wait that is going on, by its id."""

    def update(self, event: Event, at: float | None = None) -> None:
        """Take in the run's next event, which happened `at` a time, or else now."""
        at = at or time.time()
        match event:
            case PhaseStarted(lane=int(lane)):
                self.lanes[lane] = event
                self.since[lane] = at
                self.tools.pop(lane, None)
            case PhaseStarted():
                self.phase = event.phase
            case ToolStarted() if (own_lane := lane_of(event.step)) is not None:
                self.tools[own_lane] = event
                self.since[own_lane] = at
            case Waiting():
                self.waits[event.wait] = event
            case WaitEnded():
                self.waits.pop(event.wait, None)
            case SearchUpdated():
                self.baseline = event.baseline
                self.best = event.best
                self.statuses = Counter(
                    {CandidateStatus(status): count for status, count in event.statuses.items()}
                )
