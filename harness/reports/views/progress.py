"""Where a running search stands. Unlike the other views, this is built from the run's events."""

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
    statuses: Counter[CandidateStatus] = field(default_factory=Counter)
    waits: dict[int, Waiting] = field(default_factory=dict)
    """The latest news of each wait that is going on, by its id."""

    def update(self, event: Event) -> None:
        """Take in the run's next event."""
        match event:
            case PhaseStarted(lane=int(lane)):
                self.lanes[lane] = event
                self.tools.pop(lane, None)
            case ToolStarted() if (own_lane := lane_of(event.step)) is not None:
                self.tools[own_lane] = event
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
