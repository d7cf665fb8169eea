"""The blocks about money and tokens."""

from collections.abc import Sequence

from harness.ledger.totals import Spend
from harness.ledger.unmetered import UnmeteredUsage
from harness.reports.page import Block, NoteBlock, RunIdCell, Table
from harness.reports.phrases import REHEARSAL, exact_dollars, percent

_UNMETERED_WARNING = "UNMETERED: outside the cap and its guarantee, at a cost that we cannot see."


def rehearsal_warning() -> NoteBlock:
    """Return the note that must come before any simulated money."""
    return NoteBlock(REHEARSAL, is_warning=True)


def spend_table(
    grouping: str, groups: Sequence[Spend], *, simulated: bool = False, show_health: bool = True
) -> Table:
    """Tabulate spending, with a row for each group and a total.

    `show_health` adds the share of requests that failed and their mean time. The public view has neither.
    """
    rows = [*groups, Spend.total(groups)]
    names = [RunIdCell(group.key) if grouping == "run" else group.key for group in groups]
    costs_by_basis = _costs_by_basis(rows)

    columns = {grouping.capitalize(): [*names, rows[-1].key]}
    columns["Cost"] = exact_dollars([row.cost for row in rows])
    if len(costs_by_basis) > 1:
        for basis, costs in costs_by_basis.items():
            columns[basis.capitalize()] = exact_dollars(costs)
    columns["Requests"] = [f"{row.calls:,}" for row in rows]
    if show_health:
        columns["Failed"] = [percent(row.failed, row.calls) for row in rows]
    columns["Tokens in"] = [_metered_tokens(row, row.input_tokens) for row in rows]
    columns["Cached"] = [percent(row.cache_read_tokens, row.input_tokens) for row in rows]
    columns["Tokens out"] = [_metered_tokens(row, row.output_tokens) for row in rows]
    if show_health:
        columns["Mean s"] = ["-" if row.mean_seconds is None else f"{row.mean_seconds:.1f}" for row in rows]

    title = f"Simulated spend by {grouping}" if simulated else f"Spend by {grouping}"
    if len(costs_by_basis) == 1 and not simulated:
        [basis] = costs_by_basis
        title += f", all {basis}"
    headers = list(columns)
    *body, total = zip(*columns.values(), strict=True)
    return Table(title, headers, body, numbers=headers[1:], total=total)


def _costs_by_basis(rows: Sequence[Spend]) -> dict[str, list[int]]:
    """Split the rows' costs by how each is known. A basis with no cost at all is left out."""
    by_basis = {
        "billed": [row.billed for row in rows],
        "computed": [row.computed for row in rows],
        "assumed": [row.assumed for row in rows],
    }
    return {basis: costs for basis, costs in by_basis.items() if any(costs)}


def _metered_tokens(row: Spend, count: int) -> str:
    """Write a count of tokens. Zero means unknown if the row has calls that reported no usage."""
    if not count and (row.assumed or row.held):
        return "unknown"
    return f"{count:,}"


def unmetered_blocks(usages: Sequence[UnmeteredUsage]) -> list[Block]:
    """Tabulate the unmetered calls under a warning, if there were any."""
    if not usages:
        return []
    rows = [
        [
            usage.link,
            f"{usage.calls:,}",
            f"{usage.seconds / 60:,.1f}",
            describe_tokens(usage.input_tokens),
            describe_tokens(usage.output_tokens),
        ]
        for usage in usages
    ]
    numbers = ["Calls", "Minutes", "Tokens in", "Tokens out"]
    return [
        NoteBlock(_UNMETERED_WARNING, is_warning=True),
        Table("Unmetered calls", ["Link", *numbers], rows, numbers=numbers),
    ]


def describe_tokens(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"
