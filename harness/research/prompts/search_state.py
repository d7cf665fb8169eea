"""What a proposer is told of the search so far. `search/snapshots.py` reads it from the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.research.evaluation.measurement import Measurement
from harness.research.prompts.changes import Change


@dataclass(frozen=True, kw_only=True)
class SearchState:
    """The texts that a `Snapshot` refers to. The default is that of a search that has not begun."""

    parents_run: Measurement | None = None
    """The parent's first measurement, with its output."""
    promotions: Sequence[str] = ()
    attempts: Sequence[str] = ()
    near_miss: Change | None = None
    """The last change to this parent that is among the attempts, and is not valid."""
    advice: Mapping[str, str] = field(default_factory=dict)
    outdated_advisers: Sequence[str] = ()
    lessons: str = ""
    notes: Sequence[str] = ()
    money_left: int | None = None
    candidates_left: int | None = None
