"""Showing the live check's results, as text and as JSON."""

from collections import Counter
from collections.abc import Sequence

from harness.doctor.check import with_fix
from harness.doctor.live.check import LiveReport
from harness.doctor.live.result import LiveResult
from harness.ledger.totals import Spend
from harness.spend.money import decimal_string, dollars
from harness.text import as_words, one_line


def print_results(results: Sequence[LiveResult], *, is_summary: bool) -> None:
    """Print a row for each role and link. Unmetered links have a heading of their own.

    A summary only counts the rows that passed, and those that repeat another's request.
    """
    metered = [result for result in results if not result.request.is_unmetered]
    unmetered = [result for result in results if result.request.is_unmetered]
    if not results:
        print("Live requests\n  none, as no link is set up")
    for heading, rows in (
        ("Live requests", metered),
        ("Live requests, UNMETERED: outside the cap", unmetered),
    ):
        if not rows:
            continue
        role_width = max(len(row.request.role) for row in rows)
        link_width = max(len(_link_and_effort(row)) for row in rows)
        print(heading)
        for row in rows:
            if is_summary and (row.works or row.same_as):
                continue
            role = one_line(row.request.role)
            link = _link_and_effort(row)
            status = as_words(row.status)
            print(f"  {status:<11}{role:<{role_width}}  {link:<{link_width}}  {_describe(row)}")
        counts = Counter(as_words(row.status) for row in rows)
        print(f"  In all: {', '.join(f'{count} {status}' for status, count in counts.items())}")


def live_document(report: LiveReport) -> dict[str, object]:
    """The `live` member of the command's JSON."""
    total = Spend.total(report.summary.spend if report.summary else [])
    return {
        "run": report.summary.run.id if report.summary else None,
        "budget_usd": decimal_string(report.cap),
        "spent_usd": decimal_string(total.cost),
        "assumed_usd": decimal_string(total.assumed),
        "results": [_result_document(result) for result in report.results if not result.request.is_unmetered],
        "unmetered": [_result_document(result) for result in report.results if result.request.is_unmetered],
    }


def _result_document(result: LiveResult) -> dict[str, object]:
    return {
        "role": result.request.role,
        "link": str(result.request.link),
        "effort": result.request.link.effort,
        "tools": result.request.has_tools,
        "status": result.status,
        "model": result.model,
        "seconds": None if result.seconds is None else round(result.seconds, 3),
        "cost_usd": decimal_string(result.spend.cost) if result.spend else None,
        "assumed_usd": decimal_string(result.spend.assumed) if result.spend else None,
        "same_as": result.same_as,
        "detail": result.detail or None,
        "fix": result.fix,
    }


def _link_and_effort(result: LiveResult) -> str:
    link = result.request.link
    return one_line(f"{link} ({link.effort})" if link.effort else str(link))


def _describe(result: LiveResult) -> str:
    if result.same_as:
        return one_line(f"the same request as for {result.same_as}")
    facts = []
    if result.works:
        facts.append(f"as {result.model}" if result.model else "model not named")
    if result.seconds is not None:
        facts.append(f"{result.seconds:.1f} s")
    if result.spend:
        assumed = f" ({dollars(result.spend.assumed)} assumed)" if result.spend.assumed else ""
        facts.append(dollars(result.spend.cost) + assumed)
    return with_fix("; ".join(filter(None, [", ".join(facts), result.detail])), result.fix)
