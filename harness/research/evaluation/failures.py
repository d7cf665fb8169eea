"""Deciding whose fault a failed measurement is: the program's, the seed's, the machine's or the scorer's."""

from collections.abc import Sequence

from harness.errors import FailClosedError
from harness.events.stream import warn
from harness.ledger.candidates import CandidateStatus
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Program

_RETRIES_AFTER_CRASH = 2
_BAD_SEEDS_IN_A_ROW = 4
_QUICK_CRASH_SECONDS = 30


async def measure_original(evaluator: Evaluator, step: str, cases: Sequence[str]) -> Measurement:
    """Measure the user's own program. After a quick crash of the scorer, try another seed."""
    measurement = await evaluator.measure(step, evaluator.original, cases)
    for number in range(1, _BAD_SEEDS_IN_A_ROW):
        if measurement.outcome != "error" or measurement.seconds > _QUICK_CRASH_SECONDS:
            break
        warn("the scorer crashed, so another seed is tried", detail=measurement.feedback)
        measurement = await evaluator.measure(f"{step}/seed/{number}", evaluator.original, cases)
    return measurement


async def is_real_failure(
    evaluator: Evaluator, step: str, program: Program, cases: Sequence[str], measurement: Measurement
) -> bool:
    """Whether a measurement counts as a failure of a program that has passed before.

    The scorer's verdict does. A crash or a timeout may be the machine's, so it must happen again.
    """
    if measurement.outcome != "invalid":
        return False
    if not measurement.build_failed:
        return True
    for number in range(_RETRIES_AFTER_CRASH):
        retry = await evaluator.measure(f"{step}/again/{number}", program, cases, measurement.seed)
        if retry.outcome == "invalid":
            return True
    return False


async def is_bad_seed(evaluator: Evaluator, step: str, failure: Measurement) -> bool:
    """Whether the user's own program has no score on the seed of `failure` either."""
    control = await evaluator.measure(f"{step}/own", evaluator.original, [], failure.seed)
    return control.outcome != "valid"


async def is_at_fault(
    evaluator: Evaluator, step: str, program: Program, cases: Sequence[str], failure: Measurement
) -> bool:
    """Whether a program's failure is real, and on a seed that the user's own program passes."""
    if not await is_real_failure(evaluator, step, program, cases, failure):
        return False
    return not await is_bad_seed(evaluator, step, failure)


async def require_valid(
    evaluator: Evaluator,
    step: str,
    measurement: Measurement,
    *,
    leader: Program,
    cases: Sequence[str],
    if_invalid: CandidateStatus,
) -> None:
    """Eliminate a candidate whose measurement is not valid, or stop the run if the scorer is broken."""
    if measurement.outcome == "invalid":
        raise EliminatedError(if_invalid, measurement.feedback)
    if measurement.outcome == "error":
        # Odd output can trip a scorer. One that fails on the leader too is broken.
        await _require_working_scorer(evaluator, f"{step}/control", leader, cases)
        raise EliminatedError(CandidateStatus.SCORER_ERROR, measurement.feedback)


async def _require_working_scorer(
    evaluator: Evaluator, step: str, leader: Program, cases: Sequence[str]
) -> None:
    """Stop the run if the scorer fails the leader on several seeds in a row. A few may just be bad."""
    for number in range(_BAD_SEEDS_IN_A_ROW):
        control = await evaluator.measure(f"{step}/{number}" if number else step, leader, cases)
        if control.outcome != "error":
            return
    raise FailClosedError(f"the scorer no longer works: {control.feedback}")
