"""The tables about what went wrong with calls: money lost, waits, fallbacks, and failed or skipped links."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from harness.errors import FailureKind
from harness.ledger.totals import FailureCount, FallbackCount
from harness.ledger.waits import Wait
from harness.reports.page import Table
from harness.reports.phrases import LOSS_NAMES, describe_duration, describe_moment, exact_dollars, percent
from harness.reports.views.spend import SpendView
from harness.text import as_words, one_line


def losses_table(spend: SpendView) -> Table:
    """Tabulate the money that bought no usable answer, by cause."""
    costs = exact_dollars([loss.cost for loss in spend.losses])
    rows = [
        [LOSS_NAMES[loss.key], cost, percent(loss.cost, spend.total.cost), f"{loss.calls:,}"]
        for loss, cost in zip(spend.losses, costs, strict=True)
    ]
    numbers = ["Cost", "Share", "Requests"]
    return Table("Money lost", ["Lost to", *numbers], rows, numbers=numbers)


def waits_table(waits: Sequence[Wait]) -> Table:
    """Tabulate how long each role has been waited for, over the waits that have ended."""
    by_role: dict[str, list[tuple[float, Wait]]] = defaultdict(list)
    for wait in waits:
        if wait.ended_at is not None:
            by_role[wait.role].append((wait.ended_at - wait.started_at, wait))
    rows = []
    for role, timed in by_role.items():
        seconds, longest = max(timed, key=itemgetter(0))
        total = sum(map(itemgetter(0), timed))
        when = f"{describe_duration(seconds)} from {describe_moment(longest.started_at)}"
        account = one_line(f"{when}, {as_words(str(longest.outcome))}: {longest.cause}")
        rows.append([role, f"{len(timed):,}", describe_duration(total), account])
    return Table("Waits", ["Role", "Times", "In all", "The longest"], rows, numbers=["Times", "In all"])


def fallbacks_table(fallbacks: Sequence[FallbackCount]) -> Table:
    """Tabulate how often each role fell back from one link to another."""
    rows = [
        [
            fallback.role,
            f"{fallback.from_link} -> {fallback.to_link}",
            f"{fallback.count:,}",
            _describe_cause(fallback.kind, fallback.latest),
        ]
        for fallback in fallbacks
    ]
    return Table("Fallbacks", ["Role", "Links", "Times", "Latest cause"], rows, numbers=["Times"])


def failures_table(failures: Sequence[FailureCount]) -> Table:
    """Tabulate the links that failed or were skipped. Those that are not set up get a hint instead."""
    rows = [
        [failure.role, failure.link, f"{failure.count:,}", _describe_cause(failure.kind, failure.latest)]
        for failure in failures
        if failure.kind != FailureKind.NOT_SET_UP
    ]
    return Table("Faults and skips", ["Role", "Link", "Times", "Latest"], rows, numbers=["Times"])


def _describe_cause(kind: str, detail: str) -> str:
    return one_line(f"{as_words(kind)}: {detail}")
