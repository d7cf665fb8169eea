"""The blocks that reports, the public view and `harness show` share."""

from collections.abc import Sequence
from decimal import Decimal

from harness.ledger.totals import Spend
from harness.ledger.unmetered import Tally
from harness.reports.candidate_detail import CandidateDetail
from harness.reports.page import Block, Listing, Note, RunId, Table, Verdicts
from harness.spend.money import NANOS_PER_USD, decimal_string
from harness.text import format_score, one_line

_BASES = ("billed", "computed", "assumed")
_SHOWN_MEASUREMENTS = 14


def exact_dollars(amounts: Sequence[int]) -> list[str]:
    """All to the same number of places, and unrounded, so that a column adds up."""
    places = max([2, *(len(decimal_string(amount).partition(".")[2]) for amount in amounts)])
    return [f"${Decimal(amount) / NANOS_PER_USD:,.{places}f}" for amount in amounts]


def percent(part: int, whole: int) -> str:
    return "-" if not part else "<1%" if part * 100 < whole else f"{part / whole:.0%}"


def _tokens(row: Spend, count: int) -> str:
    return "unknown" if not count and (row.assumed or row.held) else f"{count:,}"


def spend_table(by: str, spend: Sequence[Spend], title: str = "Spend", health: bool = True) -> Table:
    rows = [*spend, total := Spend.total(spend)]
    bases = [basis for basis in _BASES if getattr(total, basis)]
    columns = {
        by.capitalize(): [RunId(row.key) if by == "run" and row is not total else row.key for row in rows],
        "Cost": exact_dollars([row.cost for row in rows]),
        **{b.capitalize(): exact_dollars([getattr(row, b) for row in rows]) for b in bases if len(bases) > 1},
        "Calls": [f"{row.calls:,}" for row in rows],
        "Failed": [percent(row.failed, row.calls) for row in rows],
        "Tokens in": [_tokens(row, row.input_tokens) for row in rows],
        "Cached": [percent(row.cache_read_tokens, row.input_tokens) for row in rows],
        "Tokens out": [_tokens(row, row.output_tokens) for row in rows],
        "Mean s": ["-" if row.mean_seconds is None else f"{row.mean_seconds:.1f}" for row in rows],
    }
    if not health:
        del columns["Failed"], columns["Mean s"]
    *cells, last = zip(*columns.values(), strict=True)
    title = f"{title} by {by}" + (f", all {bases[0]}" if len(bases) == 1 and title == "Spend" else "")
    return Table(title, [*columns], cells, [*columns][1:], last)


def unmetered_blocks(tallies: Sequence[Tally]) -> list[Block]:
    numbers = ("Calls", "Minutes", "Tokens in", "Tokens out")
    rows = [
        [
            t.link,
            f"{t.calls:,}",
            f"{t.seconds / 60:,.1f}",
            *("unknown" if n is None else f"{n:,}" for n in (t.input_tokens, t.output_tokens)),
        ]
        for t in tallies
    ]
    warning = Note("UNMETERED: outside the cap and its guarantee, at a cost that we cannot see.", warns=True)
    return [warning, Table("Unmetered calls", ["Link", *numbers], rows, numbers)] if rows else []


def dossier_blocks(dossier: CandidateDetail, every_measurement: bool = False) -> list[Block]:
    shown = (
        dossier.measurements
        if every_measurement
        else [m for m in dossier.measurements if not m["step"].endswith("sweep")][:_SHOWN_MEASUREMENTS]
    )
    on_a_cluster = any(m["worker"] for m in shown)
    rows = [
        [
            " ".join(part for part in m["step"].split("/") if part != dossier.candidate.leader_id),
            m["outcome"] if m["score"] is None else format_score(m["score"]),
            str(m["seed"]),
            one_line(", ".join(f"{name} = {value}" for name, value in m["metrics"].items()), 200),
            *["{name}, in {sandbox}".format(**m["worker"]) if m["worker"] else ""] * on_a_cluster,
        ]
        for m in shown
    ]
    title = "Measurements" + f", {len(shown)} of {len(dossier.measurements)}" * (
        len(shown) < len(dossier.measurements)
    )
    return [
        Verdicts(dossier.verdicts),
        Listing("Diff from the leader before it", dossier.diff, is_diff=True),
        Table(
            title, ["Step", "Score", "Seed", "Metrics", *["Worker"] * on_a_cluster], rows, ["Score", "Seed"]
        ),
    ]
