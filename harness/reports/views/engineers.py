"""What each engineer cost, and what it bought."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.ledger import engineers
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.reports.views.search import SearchView
from harness.reports.views.spend import SpendView


@dataclass(frozen=True, kw_only=True)
class EngineerStats:
    """One engineer's part in a search. Costs are in nano-dollars."""

    name: str
    """The name of its route."""
    candidates: int
    promoted: int
    cost: int
    """What its own calls cost."""
    cost_with_judges: int
    """With what the judges and the costly steps cost for its candidates."""
    has_unmetered_calls: bool
    """Whether some of its own calls have no known cost, so that both costs leave them out."""
    has_unmetered_judges: bool
    """Whether some judges' calls have none, which `cost_with_judges` may then leave out."""
    gain_share: float | None
    """Its promotions' part of the change in score. None with no gain, or with more than one task."""


def engineer_names(runs: Sequence[RunRow]) -> list[str]:
    """List the engineers of the research runs among these, in the order of their route tables."""
    settings = (run.reported_settings for run in runs if run.kind == "research")
    return list(dict.fromkeys(name for each in settings for name in each.engineers))


def read_engineers(
    db: sqlite3.Connection, scope: Scope, runs: Sequence[RunRow], *, search: SearchView, spend: SpendView
) -> list[EngineerStats]:
    """Read the figures of every engineer of a scope's research runs."""
    costs = {row.key: row.cost for row in spend.by("role")}
    judging_costs = engineers.judging_costs(db, scope)
    gains = _gains_by_role(search.sole_task_leaders)
    whole_gain = sum(gains.values())
    return [
        EngineerStats(
            name=name,
            candidates=sum(group.count for group in search.groups if group.role == name),
            promoted=sum(group.promoted for group in search.groups if group.role == name),
            cost=costs.get(name, 0),
            cost_with_judges=costs.get(name, 0) + judging_costs.get(name, 0),
            has_unmetered_calls=name in spend.unmetered_roles,
            has_unmetered_judges=spend.has_unmetered_judges,
            gain_share=gains.get(name, 0) / whole_gain if whole_gain else None,
        )
        for name in engineer_names(runs)
    ]


def _gains_by_role(leaders: Sequence[Candidate]) -> dict[str | None, float]:
    """Sum how far each role's promotions moved the score from that of the leader before."""
    gains = defaultdict[str | None, float](float)
    for before, leader in pairwise(leaders):
        if leader.status == CandidateStatus.PROMOTED:
            gains[leader.role] += abs((leader.score or 0) - (leader.score_of(before) or 0))
    return gains
