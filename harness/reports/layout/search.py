"""The blocks about a search: its funnel, who contributed what, and its promotions."""

from collections.abc import Iterator, Mapping, Sequence

from harness.ledger.candidates import Candidate
from harness.reports.layout.candidate import evidence_blocks
from harness.reports.page import IdCell, Section, Table
from harness.reports.phrases import plus_unmetered
from harness.reports.views.candidate import CandidateDetail
from harness.reports.views.contributions import ProposerStats, RoleContribution
from harness.reports.views.engineers import EngineerStats
from harness.spend.money import dollars
from harness.text import counted, format_score, one_line

_MAX_IDEA_CHARACTERS = 200


def funnel_table(funnel: Mapping[str, int]) -> Table:
    """Tabulate how many candidates reached each milestone."""
    headers = [milestone.capitalize() for milestone in funnel]
    counts = [f"{count:,}" for count in funnel.values()]
    return Table("Funnel", headers, [counts], numbers=headers)


def engineers_table(engineers: Sequence[EngineerStats]) -> Table:
    """Tabulate what each engineer cost and bought."""
    rows = []
    for stats in engineers:
        rows.append(
            [
                stats.name,
                f"{stats.candidates:,}",
                plus_unmetered(dollars(stats.cost), stats.has_unmetered_calls),
                plus_unmetered(
                    dollars(stats.cost_with_judges), stats.has_unmetered_calls or stats.has_unmetered_judges
                ),
                f"{stats.promoted:,}",
                "-" if stats.gain_share is None else f"{stats.gain_share:.1%}",
            ]
        )
    numbers = ["Candidates", "Cost", "With judges", "Promoted", "Share of gain"]
    return Table("Engineers", ["Engineer", *numbers], rows, numbers=numbers)


def proposers_table(proposers: Sequence[ProposerStats]) -> Table:
    """Tabulate how well each link did at proposing candidates."""
    rows = [
        [
            stats.link,
            "unmetered" if stats.cost is None else dollars(stats.cost),
            f"{stats.proposed:,}",
            f"{stats.promoted:,}",
            "-" if stats.cost_per_promotion is None else dollars(stats.cost_per_promotion),
        ]
        for stats in proposers
    ]
    numbers = ["Cost", "Proposed", "Promoted", "Per promotion"]
    return Table("Models, as proposers", ["Model", *numbers], rows, numbers=numbers)


def roles_table(contributions: Mapping[str, RoleContribution]) -> Table:
    """Tabulate what each role cost and did, the dearest first."""
    roles = sorted(contributions, key=lambda role: contributions[role].cost, reverse=True)
    rows = [
        [
            role,
            plus_unmetered(dollars(contributions[role].cost), contributions[role].has_unmetered_calls),
            _describe_contribution(contributions[role]),
        ]
        for role in roles
    ]
    return Table("Roles", ["Role", "Cost", "Contribution"], rows, numbers=["Cost"])


def _describe_contribution(contribution: RoleContribution) -> str:
    parts = []
    if contribution.decisions:
        parts.append(", ".join(f"{count:,} {decision}" for decision, count in contribution.decisions.items()))
    promoted = f"{contribution.promoted:,} promoted"
    if contribution.proposed:
        parts.append(f"made {counted(contribution.proposed, 'candidate')}, {promoted}")
    elif contribution.advised:
        parts.append(f"advised on {contribution.advised:,}, {promoted}")
    return "; ".join(parts) or "-"


def promotions_table(promotions: Sequence[Candidate], *, limit: int) -> Table:
    """Tabulate the latest promotions, oldest first."""
    listed = promotions[-limit:]
    title = "Promotions"
    if len(listed) < len(promotions):
        title += f", the last {len(listed)} of {len(promotions):,}"
    rows = [
        [
            IdCell(candidate.id),
            format_score(candidate.score or 0),
            one_line(candidate.idea, _MAX_IDEA_CHARACTERS),
        ]
        for candidate in listed
    ]
    return Table(title, ["Candidate", "Score", "Idea"], rows, numbers=["Score"])


def promotion_sections(details: Sequence[CandidateDetail]) -> Iterator[Section]:
    """Yield a section of evidence for each promotion, the latest first. Only that one is unfolded."""
    for detail in reversed(details):
        candidate = detail.candidate
        title = f"{candidate.id}: promoted with {format_score(candidate.score or 0)}"
        yield Section(title, evidence_blocks(detail), folded=detail is not details[-1])
