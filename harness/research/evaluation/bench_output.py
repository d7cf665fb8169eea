"""Reading a measurement from a `[bench]` command: its seconds, or a number that it printed."""

import math
import re

from harness.research.evaluation.measurement import Measurement
from harness.sandbox.execution import Finished
from harness.text import one_line

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_NUMBER = r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_NOT_A_NUMBER = r"[-+]?(?:nan|inf|infinity|null|none)\b"
# What Python prints around a number, as in np.float64(1.2) or tensor(1.2).
_WRAPPER = r"(?:[\w.]+\(\[?)?"


def read_bench(finished: Finished, metric: str | None, *, output_end: str) -> Measurement:
    """Score a command that has exited with 0. `output_end` is shown if it gave no score.

    Stdout is searched first, and then stderr, where loggers print. The caller fills in the seed.
    """
    if metric is None:
        return Measurement(outcome="valid", seed=0, score=finished.seconds)
    value = _last_value(metric, finished.stdout) or _last_value(metric, finished.stderr)
    if value is None:
        problem = f'printed no "{metric}: 1.2", "{metric}=1.2" or JSON member of that name'
    elif re.fullmatch(_NUMBER, value, re.I) and math.isfinite(score := float(value.replace(",", ""))):
        return Measurement(
            outcome="valid", seed=0, score=score, metrics={"seconds": f"{finished.seconds:.3f}"}
        )
    else:
        problem = f"gave {metric} as {one_line(value, 40)}, which is no finite number"
    ending = f"Its output ends: {output_end}" if output_end else "It printed nothing"
    return Measurement(outcome="invalid", seed=0, feedback=f"the bench step {problem}. {ending}")


def _last_value(metric: str, output: str) -> str | None:
    # The name must be whole: "loss" is neither "val_loss" nor "train/loss".
    name = rf"(?<![\w./-]){re.escape(metric)}"
    pattern = rf"""{name}["']?[ \t]*[:=][ \t]*["']?{_WRAPPER}((?i:{_NUMBER}|{_NOT_A_NUMBER}))"""
    values = re.findall(pattern, _COLOUR_CODE.sub("", output))
    return values[-1] if values else None
