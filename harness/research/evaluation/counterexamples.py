"""Running the test cases that a falsifier has written. What happens counts, and not what it predicted."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.scored_candidate import ScoredCandidate

_RunBatch = Callable[[Sequence[str]], Awaitable[Measurement]]


@dataclass
class CaseResults:
    """A falsifier's cases, sorted by what happened when the candidate ran them."""

    passed: list[str] = field(default_factory=list)
    fatal: list[str] = field(default_factory=list)
    """Counterexamples: the candidate fails these, and the leader or the user's own program passes."""
    unusable: list[str] = field(default_factory=list)
    """Both of those fail these too, so they may be no proper inputs."""


async def run_cases(
    evaluator: Evaluator,
    candidate: ScoredCandidate,
    *,
    cases: Sequence[str],
    controls: Sequence[ScoredCandidate],
    step: str,
) -> CaseResults:
    """Run the cases on a candidate. A case is a proper input only if one of the `controls` passes it."""

    async def measure(subject: ScoredCandidate, batch: Sequence[str]) -> Measurement:
        # On a seed that the program has passed, so that only the cases differ.
        return await evaluator.measure(f"{step}/cases", subject.program, batch, subject.measurement.seed)

    on_controls = [partial(measure, control) for control in controls]
    return await sort_cases(cases, on_candidate=partial(measure, candidate), on_controls=on_controls)


async def sort_cases(
    cases: Sequence[str], *, on_candidate: _RunBatch, on_controls: Sequence[_RunBatch]
) -> CaseResults:
    """Run the cases, halving any batch that fails, until the first fatal case."""

    async def is_proper_input(case: str) -> bool:
        for on_control in on_controls:
            measurement = await on_control([case])
            if measurement.outcome == "valid":
                return True
        return False

    results = CaseResults()
    distinct_cases = list(dict.fromkeys(cases))
    batches = [distinct_cases] if distinct_cases else []
    while batches and not results.fatal:
        batch = batches.pop()
        measurement = await on_candidate(batch)
        if measurement.outcome == "valid":
            results.passed += batch
        elif len(batch) > 1:
            half = len(batch) // 2
            batches += [batch[half:], batch[:half]]  # the first half is popped first
        elif not await is_proper_input(batch[0]):
            results.unusable += batch
        elif measurement.outcome == "error":
            raise EliminatedError(CandidateStatus.SCORER_ERROR, measurement.feedback)
        else:
            results.fatal += batch
    return results
