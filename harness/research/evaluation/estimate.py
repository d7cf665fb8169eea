"""Estimating a program's score from as many measurements as its noise calls for."""

from collections.abc import Sequence

from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import measure_original
from harness.research.evaluation.measurement import Measurement, average
from harness.research.task.definition import Program

_MIN_REPEATS = 3
_MIN_SLOW_REPEATS = 2
_MAX_NOISY_REPEATS = 12
_DEGREES_THAT_SPARE_REPEATS = 2


async def estimate(evaluator: Evaluator, step: str, program: Program, cases: Sequence[str]) -> Measurement:
    """Measure a program several times, and return the mean, or else the first failure.

    The first repeats show whether the scorer is noisy. If it is, there are more. They are taken one by
    one, or they would slow each other and spoil a timing. A slow scorer whose noise is known gets one.
    """
    repeats: list[Measurement] = []
    while _needs_another_repeat(evaluator, repeats):
        repeat_step = f"{step}/{len(repeats)}" if repeats else step
        if program == evaluator.original:
            measurement = await measure_original(evaluator, repeat_step, cases)
        else:
            measurement = await evaluator.measure(repeat_step, program, cases)
        if measurement.outcome != "valid":
            return measurement
        if not repeats and measurement.score and evaluator.is_slow(measurement):
            noise = evaluator.known_noise()
            if noise.degrees >= _DEGREES_THAT_SPARE_REPEATS:
                return measurement.model_copy(update={"error": noise.deviation * abs(measurement.score)})
        repeats.append(measurement)
    return average(repeats)


def _needs_another_repeat(evaluator: Evaluator, repeats: Sequence[Measurement]) -> bool:
    if len(repeats) < _MIN_SLOW_REPEATS:
        return True
    mean = average(repeats)
    if mean.seconds * len(repeats) >= evaluator.task.settings.confirm_seconds:
        return False
    return len(repeats) < (_MAX_NOISY_REPEATS if mean.error else _MIN_REPEATS)
