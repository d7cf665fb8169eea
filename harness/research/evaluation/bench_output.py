"""Reading a measurement from a `[bench]` command: its seconds, or a number that it printed."""

import math
import re

from harness.research.evaluation.measurement import Measurement
from harness.sandbox.execution import Finished
from harness.text import one_line, without_colours

_SECONDS_DECIMALS = 6
_NUMBER = r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_NOT_A_NUMBER = r"[-+]?(?:nan|inf|infinity|null|none)\b"
# What Python prints around a number, as in np.float64(1.2) or tensor(1.2).
_WRAPPER = r"(?:[\w.]+\(\[?)?"
_CLOCK = r"\d+(?::\d\d){1,2}(?:\.\d+)?|(?:\d+h)?\d+m\d+(?:\.\d+)?s"  # 0:01:02.5 or 1m2.5s
_UNITS: dict[str, float] = {
    "ns": 1e-9,
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 1e-6),
    "ms": 1e-3,
    "kB": 1e3,
    **{f"{prefix}B": 1000**power for power, prefix in enumerate("KMGT", 1)},
    **{f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGT", 1)},
}
# In "loss=1.2 ms/step=40", what follows the number is the next name.
_UNIT = rf"(?:[ \t]*(?P<unit>{'|'.join(_UNITS)})\b(?![\w/]*[ \t]*[:=]))"


def read_bench(finished: Finished, metric: str | None, *, output_end: str) -> Measurement:
    """Score a command that has exited with 0. `output_end` is shown if it gave no score.

    Stdout is searched first, and then stderr, where loggers print. The caller fills in the seed.
    """
    if metric is None:
        return Measurement(outcome="valid", seed=0, score=round(finished.seconds, _SECONDS_DECIMALS))
    value = _last_value(metric, finished.stdout) or _last_value(metric, finished.stderr)
    if value is None:
        problem = f'printed no "{metric}: 1.2", "{metric}=1.2" or JSON member of that name'
    elif math.isfinite(score := _in_base_unit(value)):
        return Measurement(
            outcome="valid", seed=0, score=score, metrics={"seconds": f"{finished.seconds:.3f}"}
        )
    else:
        problem = f"gave {metric} as {one_line(value['text'], 40)}, which is no finite number"
    ending = f"Its output ends: {output_end}" if output_end else "It printed nothing"
    return Measurement(outcome="invalid", seed=0, feedback=f"the bench step {problem}. {ending}")


def _last_value(metric: str, output: str) -> re.Match[str] | None:
    # The name must be whole: "loss" is neither "val_loss" nor "train/loss".
    name = rf"(?<![\w./-]){re.escape(metric)}"
    value = rf"(?P<clock>{_CLOCK})|(?P<number>(?i:{_NUMBER})){_UNIT}?|(?i:{_NOT_A_NUMBER})"
    pattern = rf"""{name}["']?[ \t]*[:=][ \t]*["']?{_WRAPPER}(?P<text>{value})"""
    values = list(re.finditer(pattern, without_colours(output)))
    return values[-1] if values else None


def _in_base_unit(value: re.Match[str]) -> float:
    """A printed value in seconds or bytes, if it has a unit. Otherwise 1.1 s would seem less than 900 ms."""
    if clock := value["clock"]:
        parts = reversed(re.findall(r"[\d.]+", clock))
        return sum(float(part) * 60.0**place for place, part in enumerate(parts))
    if not value["number"]:
        return math.nan
    number = float(value["number"].replace(",", ""))
    scale = _UNITS.get(value["unit"])
    return float(f"{number * scale:.15g}") if scale else number
