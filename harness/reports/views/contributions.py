"""What each role and each model contributed to a search, and at what cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.ledger.outcomes import CandidateGroup
from harness.ledger.steps import StoredAnswer
from harness.reports.views.spend import SpendView


@dataclass(kw_only=True)
class RoleContribution:
    """What one role cost, and what it did."""

    cost: int = 0
    has_unmetered_calls: bool = False
    """Whether `cost` leaves some of its calls out."""
    decisions: dict[str, int] = field(default_factory=dict)
    """How often it gave each decision."""
    proposed: int = 0
    advised: int = 0
    """How many candidates had its advice in their brief."""
    promoted: int = 0
    """How many of the candidates that it proposed or advised on were promoted."""


@dataclass(frozen=True, kw_only=True)
class ProposerStats:
    """How well one link did at proposing candidates."""

    link: str
    proposed: int
    promoted: int
    cost: int | None
    """None if the link is unmetered."""

    @property
    def cost_per_promotion(self) -> int | None:
        if not self.promoted or self.cost is None:
            return None
        return (self.cost + self.promoted - 1) // self.promoted  # rounded up


def role_contributions(
    *, groups: Sequence[CandidateGroup], spend: SpendView, answers: Iterable[StoredAnswer]
) -> dict[str, RoleContribution]:
    """Work out each role's contribution. In a search, a role that only spent money is listed too."""
    costs = Counter[str]()
    for row in spend.daily:
        costs[row.role] += row.spend.cost

    by_role = defaultdict[str, RoleContribution](RoleContribution)
    if groups:
        for role in (*costs, *sorted(spend.unmetered_roles)):
            by_role[role] = RoleContribution()

    decisions = Counter((answer.role, answer.envelope.decision) for answer in answers)
    for (role, decision), count in sorted(decisions.items()):
        if decision:
            by_role[role].decisions[decision] = count

    for group in groups:
        if not group.role:
            continue
        by_role[group.role].proposed += group.proposed
        by_role[group.role].promoted += group.promoted
        for adviser in group.advisers:
            by_role[adviser].advised += group.count
            by_role[adviser].promoted += group.promoted

    for role, contribution in by_role.items():
        contribution.cost = costs[role]
        contribution.has_unmetered_calls = role in spend.unmetered_roles
    return dict(by_role)


def proposer_stats(*, groups: Sequence[CandidateGroup], spend: SpendView) -> list[ProposerStats]:
    """Work out how each link did in the roles that propose candidates, the dearest link first."""
    proposing_roles = {group.role for group in groups}
    costs = Counter[str]()
    for row in spend.daily:
        if row.role in proposing_roles:
            costs[f"{row.provider}:{row.model}"] += row.spend.cost

    authors = {group.author for group in groups if group.author}
    stats = [
        ProposerStats(
            link=link,
            proposed=sum(group.proposed for group in groups if group.author == link),
            promoted=sum(group.promoted for group in groups if group.author == link),
            cost=costs.get(link),
        )
        for link in sorted(authors | costs.keys())
    ]
    return sorted(stats, key=lambda each: each.cost or 0, reverse=True)
