"""Running a falsifier's cases. What happens counts, and not what it predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.research.evaluation import Evaluator
from harness.research.standings import Entry


@dataclass
class CaseResults:
    passed: list[str] = field(default_factory=list)
    fatal: list[str] = field(default_factory=list)
    """The candidate fails these, and its parent passes."""
    unusable: list[str] = field(default_factory=list)
    """The parent fails these too, so they may be no proper inputs."""


async def run_cases(
    evaluator: Evaluator, cases: Sequence[str], entry: Entry, parent: Entry, step: str
) -> CaseResults:
    """Stops at the first fatal case. Each program keeps a seed that it passed, so only the cases differ."""

    async def passes(who: Entry, chosen: Sequence[str]) -> bool:
        measurement = await evaluator.measure(f"{step}/cases", who.program, chosen, who.measurement.seed)
        return measurement.outcome == "valid"

    results = CaseResults()
    batches = [list(dict.fromkeys(cases))] if cases else []
    while batches and not results.fatal:
        batch = batches.pop()
        if await passes(entry, batch):
            results.passed += batch
        elif half := len(batch) // 2:
            batches += [batch[half:], batch[:half]]
        else:
            (results.fatal if await passes(parent, batch) else results.unusable).extend(batch)
    return results
