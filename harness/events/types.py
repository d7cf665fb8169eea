"""The kinds of event. Each is a frozen dataclass that also says how it reads in the log."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.errors import FailureKind
from harness.text import clock_time

Level = Literal["debug", "info", "warning", "error"]
WaitOutcome = Literal["recovered", "gave_up", "stopped"]

PROBE_STEP = "probe"
"""The step that a failed start-up probe is recorded under."""


@dataclass(frozen=True, kw_only=True)
class Event(ABC):
    """Something that happened. Each kind is a subclass, and its fields are the keys of its log line."""

    def level(self) -> Level:
        """How much it matters. All but `debug` events are also printed."""
        return "debug"

    @abstractmethod
    def headline(self) -> str:
        """A few words for a person to read."""

    def highlights(self) -> Mapping[str, object]:
        """The values that are printed after the headline."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Remark(Event):
    """A message for the user that no program needs to understand. See `inform` and `warn`."""

    severity: Level
    message: str
    detail: str = ""
    facts: Mapping[str, object] = field(default_factory=dict)

    def level(self) -> Level:
        return self.severity

    def headline(self) -> str:
        return self.message

    def highlights(self) -> Mapping[str, object]:
        return self.facts


@dataclass(frozen=True, kw_only=True)
class InternalError(Event):
    """An exception that points to a bug in harness. Its traceback goes to the log file only."""

    exception: str

    def level(self) -> Level:
        return "error"

    def headline(self) -> str:
        return "a fault in harness itself"


@dataclass(frozen=True, kw_only=True)
class Heartbeat(Event):
    """A sign that the run is still working, such as output from an agent. It is not logged."""

    def headline(self) -> str:
        return "alive"


@dataclass(frozen=True, kw_only=True)
class PhaseStarted(Event):
    """The run, or one lane of a search, has moved on to its next activity."""

    phase: str
    lane: int | None = None
    generation: int | None = None

    def headline(self) -> str:
        return "phase"


@dataclass(frozen=True, kw_only=True)
class AttemptAnswered(Event):
    """A link gave a valid answer."""

    role: str
    step: str
    link: str
    attempt: int
    model: str
    seconds: float

    def headline(self) -> str:
        return "answered"


@dataclass(frozen=True, kw_only=True)
class ToolStarted(Event):
    """A role has begun to use one of its tools."""

    role: str
    step: str
    turn: int
    tool: str
    detail: str
    """The start of its arguments."""

    def headline(self) -> str:
        return "tool"


@dataclass(frozen=True, kw_only=True)
class LinkFailed(Event):
    """A link failed its probe or an attempt, or was skipped. `attempt` is 0 if no request was made."""

    role: str
    step: str
    link: str
    attempt: int
    kind: FailureKind
    detail: str

    def level(self) -> Level:
        if self.kind == FailureKind.NOT_SET_UP:
            return "debug"
        is_skip = not self.attempt and self.step != PROBE_STEP and self.kind != FailureKind.PASSED_OVER
        return "info" if is_skip else "warning"

    def headline(self) -> str:
        if self.kind == FailureKind.NOT_SET_UP:
            return "not set up"
        if self.kind == FailureKind.NO_EFFORT:
            return "effort ignored"
        if self.kind == FailureKind.PASSED_OVER:
            return "optional role passed over"
        if self.step == PROBE_STEP:
            return "probe failed"
        return "attempt failed" if self.attempt else "link skipped"

    def highlights(self) -> Mapping[str, object]:
        return {"role": self.role, "link": self.link, "attempt": self.attempt, "kind": self.kind}


@dataclass(frozen=True, kw_only=True)
class Waiting(Event):
    """A role has no working link, and the run waits for one. It is sent before each trial.

    Its times are Unix times, and `detail` is the latest fault of each link.
    """

    wait: int
    """The id of the wait in the ledger."""
    role: str
    since: float
    until: float
    """When the run will give up."""
    next_trial: float
    is_new: bool
    detail: str

    def level(self) -> Level:
        return "warning" if self.is_new else "info"

    def headline(self) -> str:
        return "waiting" if self.is_new else "still waiting"

    def highlights(self) -> Mapping[str, object]:
        times = {"since": self.since, "until": self.until, "next_trial": self.next_trial}
        return {"role": self.role, **{name: clock_time(moment) for name, moment in times.items()}}


@dataclass(frozen=True, kw_only=True)
class WaitEnded(Event):
    """A wait is over: a link is back, the time is up, or the run was stopped."""

    wait: int
    role: str
    outcome: WaitOutcome
    seconds: int

    def level(self) -> Level:
        return "info"

    def headline(self) -> str:
        return "done waiting"

    def highlights(self) -> Mapping[str, object]:
        return {"role": self.role, "outcome": self.outcome, "seconds": self.seconds}


@dataclass(frozen=True, kw_only=True)
class RoleDecided(Event):
    """A role that works on a repository gave its decision, with `detail` as the reason."""

    role: str
    decision: str
    detail: str

    def level(self) -> Level:
        return "info"

    def headline(self) -> str:
        return f"{self.role}: {self.decision}"


@dataclass(frozen=True, kw_only=True)
class CheckFinished(Event):
    """One of the user's check commands ended. `fault` is None if it passed."""

    step: str
    fault: str | None
    detail: str

    def level(self) -> Level:
        return "info"

    def headline(self) -> str:
        return f"{self.step}: {self.fault or 'passed'}"


@dataclass(frozen=True, kw_only=True)
class CandidateFinished(Event):
    """A candidate was promoted, was eliminated, or began to wait for approval."""

    candidate: str
    status: str
    score: float | None
    spent: str
    detail: str

    def level(self) -> Level:
        return "info"

    def headline(self) -> str:
        return self.status

    def highlights(self) -> Mapping[str, object]:
        return {"candidate": self.candidate, "score": self.score, "spent": self.spent}


@dataclass(frozen=True, kw_only=True)
class SearchUpdated(Event):
    """Where a search now stands: its scores, and how many candidates have each status."""

    baseline: float
    best: float
    statuses: Mapping[str, int]

    def headline(self) -> str:
        return "search updated"


@dataclass(frozen=True, kw_only=True)
class RunEnded(Event):
    """The run's last event."""

    status: str
    detail: str

    def headline(self) -> str:
        return "ended"
