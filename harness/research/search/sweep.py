"""Trying other values for the knobs, the numbers in a program that a tuner has named. No model is asked."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.base import Edit
from harness.contracts.envelopes.research import Knob
from harness.research.task.definition import Program, Task
from harness.research.task.edit_rules import apply_edits

_MAX_EVALUATIONS = 32
# A stride is a knob's range, halved this many times.
_FIRST_HALVINGS = 2
_LAST_HALVINGS = 8
_PLAIN_NUMBER = re.compile(r"-?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")

_Values = tuple[float, ...]
"""One value for each knob."""


@dataclass(frozen=True, kw_only=True)
class SweepResult:
    """The best program that a sweep found."""

    program: Program
    new_values: str
    """The changed text, for a person to read."""


async def sweep(
    task: Task,
    parent: Program,
    *,
    parent_score: float,
    knobs: Sequence[Knob],
    score_of: Callable[[Program], Awaitable[float | None]],
) -> SweepResult | None:
    """Run a pattern search over the knobs. Return None if nothing beats the parent.

    Each knob in turn is moved one stride up, or else down. When no move helps, the strides are halved.
    """
    start = tuple(map(_current_value, knobs))

    def edits_for(values: _Values) -> list[Edit]:
        changes = zip(knobs, values, start, strict=True)
        return [_edit_for(knob, new) for knob, new, old in changes if new != old]

    def program_for(values: _Values) -> Program:
        return apply_edits(task, parent, edits_for(values))

    # Change every knob once, so that one that does not apply raises before anything is measured.
    program_for(tuple(map(_another_value, knobs, start)))

    best = start
    best_score = parent_score
    seen = {start}
    halvings = _FIRST_HALVINGS
    while halvings <= _LAST_HALVINGS:
        best_before_pass = best
        for index, knob in enumerate(knobs):
            for values in _neighbours(best, index, knob, halvings):
                if values in seen or len(seen) > _MAX_EVALUATIONS:
                    continue
                seen.add(values)
                score = await score_of(program_for(values))
                if score is not None and task.beats(score, best_score):
                    best = values
                    best_score = score
                    break
        if best == best_before_pass:
            halvings += 1

    if best == start:
        return None
    new_values = "; ".join(edit.new.strip() for edit in edits_for(best))
    return SweepResult(program=program_for(best), new_values=new_values)


def _neighbours(values: _Values, index: int, knob: Knob, halvings: int) -> Iterator[_Values]:
    """Yield `values` with the knob at `index` moved one stride up, and then one stride down."""
    smallest_stride = 1 if _is_integer(knob) else 0
    stride = max((knob.high - knob.low) / 2**halvings, smallest_stride)
    for move in (stride, -stride):
        moved = list(values)
        moved[index] = _clamp(knob, values[index] + move)
        yield tuple(moved)


def _current_value(knob: Knob) -> float:
    if not _PLAIN_NUMBER.fullmatch(knob.value) or len(_occurrences(knob)) != 1:
        raise BadEditError(
            f"the value {knob.value!r} must be a plain number that occurs once in {knob.old!r}"
        )
    return float(knob.value)


def _another_value(knob: Knob, value: float) -> float:
    return _clamp(knob, knob.low if value >= knob.high else knob.high)


def _occurrences(knob: Knob) -> list[re.Match[str]]:
    """Find the knob's value in its text, other than as part of a name or of a longer number."""
    return list(re.finditer(rf"(?<![\w.]){re.escape(knob.value)}(?![\d.])", knob.old))


def _is_integer(knob: Knob) -> bool:
    return knob.value.lstrip("-").isdigit()


def _clamp(knob: Knob, value: float) -> float:
    """Bring a value within the knob's range, and round it as it will be written."""
    value = min(max(value, knob.low), knob.high)
    return round(value) if _is_integer(knob) else float(f"{value:.8g}")


def _edit_for(knob: Knob, value: float) -> Edit:
    start, end = _occurrences(knob)[0].span()
    text = str(int(value)) if _is_integer(knob) else repr(float(value))
    return Edit(path=knob.path, old=knob.old, new=knob.old[:start] + text + knob.old[end:])
