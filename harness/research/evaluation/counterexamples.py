"""Running a falsifier's cases. What happens counts, and not what it predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import EliminatedError, ScoredCandidate


@dataclass
class CaseResults:
    passed: list[str] = field(default_factory=list)
    fatal: list[str] = field(default_factory=list)
    """The candidate fails these, and the leader or the user's own program passes."""
    unusable: list[str] = field(default_factory=list)
    """Both of those fail these too, so they may be no proper inputs."""


async def run_cases(
    evaluator: Evaluator,
    cases: Sequence[str],
    entry: ScoredCandidate,
    ancestors: Sequence[ScoredCandidate],
    step: str,
) -> CaseResults:
    """Stops at the first fatal case. Each program keeps a seed that it passed, so only the cases differ."""

    async def measure(who: ScoredCandidate, chosen: Sequence[str]) -> Measurement:
        return await evaluator.measure(f"{step}/cases", who.program, chosen, who.measurement.seed)

    async def is_proper(case: str) -> bool:
        for ancestor in ancestors:
            if (await measure(ancestor, [case])).outcome == "valid":
                return True
        return False

    results = CaseResults()
    batches = [list(dict.fromkeys(cases))] if cases else []
    while batches and not results.fatal:
        batch = batches.pop()
        measured = await measure(entry, batch)
        if measured.outcome == "valid":
            results.passed += batch
        elif half := len(batch) // 2:
            batches += [batch[half:], batch[:half]]
        elif not await is_proper(batch[0]):
            results.unusable += batch
        elif measured.outcome == "error":
            raise EliminatedError(CandidateStatus.SCORER_ERROR, measured.feedback)
        else:
            results.fatal += batch
    return results
