"""Wording that the live panel and the reports share."""

import time
from collections.abc import Mapping, Sequence

from harness.ledger.approvals import Approval
from harness.ledger.candidates import CandidateStatus
from harness.ledger.outcomes import Contribution
from harness.ledger.totals import Spend
from harness.ledger.unmetered import Tally
from harness.reports.summary import RunSummary
from harness.spend.money import dollars
from harness.text import counted, format_score

REHEARSAL = "REHEARSAL: stand-ins answered in place of models, and every dollar is simulated."

LOSSES = {
    "error": "errors and their retries",
    "malformed": "malformed replies",
    "timeout": "timeouts",
    "interrupted": "interrupted calls",
}


def describe_gain(baseline: float | None, best: float | None) -> str:
    if baseline is None or best is None:
        return "not measured"
    if best == baseline:
        return f"{_shortened(baseline, 8)}, no gain"
    change = f" ({(best - baseline) / abs(baseline) * 100:+.3g}%)" if baseline else ""
    digits = next(n for n in range(8, 18) if _shortened(baseline, n) != _shortened(best, n))
    return f"{_shortened(baseline, digits)} -> {_shortened(best, digits)}{change}"


def _shortened(score: float, digits: int) -> str:
    return format_score(score if score == int(score) else float(f"{score:.{digits}g}"))


def describe_fates(fates: Mapping[CandidateStatus, int]) -> str:
    parts = [
        f"{fates[fate]} {fate.replace('_', ' ')}" for fate in reversed(CandidateStatus) if fates.get(fate)
    ]
    return f"{sum(fates.values())}: {', '.join(parts)}" if parts else "none"


def describe_contribution(done: Contribution) -> str:
    parts = [", ".join(f"{count:,} {decision}" for decision, count in done.decisions.items())]
    if done.proposed or done.advised:
        did = (
            f"made {counted(done.proposed, 'candidate')}" if done.proposed else f"advised on {done.advised:,}"
        )
        parts.append(f"{did}, {done.promoted:,} promoted")
    return "; ".join(filter(None, parts)) or "-"


def describe_bill(summary: RunSummary) -> str:
    return describe_spend(summary.spend, summary.unmetered, f" of a {dollars(summary.cap.limit)} cap")


def describe_spend(rows: Sequence[Spend], unmetered: Sequence[Tally], cap: str = "") -> str:
    text = f"{dollars(sum(row.cost for row in rows))} spent{cap}"
    if assumed := sum(row.assumed for row in rows):
        text += f"; {dollars(assumed)} of it is assumed, for calls whose cost is unknown"
    if held := sum(row.held for row in rows):
        text += f"; {dollars(held)} more is held for calls in flight"
    if calls := sum(tally.calls for tally in unmetered):
        text += f"; that leaves out {counted(calls, 'unmetered call')}"
    return text


def describe_request(request: Approval) -> str:
    return (
        f"harness approve {request.id} runs {request.name} ({request.command}) on {request.candidate_id}, "
        f"for {dollars(request.price_nanos)}. {request.reason}"
    )


def describe_moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))
