"""Wording that the live panel and the reports share."""

from collections.abc import Mapping

from harness.ledger.candidates import Fate
from harness.text import format_score

REHEARSAL = "REHEARSAL: stand-ins answered in place of models, and every dollar is simulated."


def describe_gain(baseline: float | None, best: float | None) -> str:
    if baseline is None or best is None:
        return "not measured"
    if best == baseline:
        return f"{format_score(baseline)}, no gain"
    change = f" ({(best - baseline) / abs(baseline) * 100:+.3g}%)" if baseline else ""
    return f"{format_score(baseline)} -> {format_score(best)}{change}"


def describe_fates(fates: Mapping[Fate, int]) -> str:
    parts = [f"{fates[fate]} {fate.replace('_', ' ')}" for fate in reversed(Fate) if fates.get(fate)]
    return f"{sum(fates.values())}: {', '.join(parts)}" if parts else "none"
