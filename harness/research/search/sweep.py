"""Trying other values for the numbers that a tuner has named, with no model."""

import re
from collections.abc import Awaitable, Callable, Sequence

from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.base import Edit
from harness.contracts.envelopes.research import Knob
from harness.research.task.edit_rules import apply_edits
from harness.research.task.model import Program, Task

MAX_EVALUATIONS = 32
_NUMBER = r"-?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
_HALVINGS = 8

Values = tuple[float, ...]


async def sweep(
    task: Task,
    parent: Program,
    score: float,
    knobs: Sequence[Knob],
    measure: Callable[[Program], Awaitable[float | None]],
) -> tuple[Program, str] | None:
    """A pattern search. Gives the best program and its new values, if any beat the parent's `score`."""
    start = best = tuple(map(_value_of, knobs))

    def edits_for(values: Values) -> list[Edit]:
        return [_edit(knob, new) for knob, new, old in zip(knobs, values, start, strict=True) if new != old]

    def program_for(values: Values) -> Program:
        return apply_edits(task, parent, edits_for(values))

    # A knob that does not apply is found before anything is measured.
    program_for(
        tuple(_within(k, k.low if v >= k.high else k.high) for k, v in zip(knobs, start, strict=True))
    )
    seen = {start}
    halvings = 2
    while halvings <= _HALVINGS:
        before = best
        for index, knob in enumerate(knobs):
            stride = max((knob.high - knob.low) / 2**halvings, _is_whole(knob))
            for move in (stride, -stride):
                trial = (*best[:index], _within(knob, best[index] + move), *best[index + 1 :])
                if trial in seen or len(seen) > MAX_EVALUATIONS:
                    continue
                seen.add(trial)
                if (found := await measure(program_for(trial))) is not None and task.beats(found, score):
                    best = trial
                    score = found
                    break
        halvings += best == before
    if best == start:
        return None
    return program_for(best), "; ".join(edit.new.strip() for edit in edits_for(best))


def _value_of(knob: Knob) -> float:
    if not re.fullmatch(_NUMBER, knob.value) or len(_places(knob)) != 1:
        raise BadEditError(
            f"the value {knob.value!r} must be a plain number that occurs once in {knob.old!r}"
        )
    return float(knob.value)


def _places(knob: Knob) -> list[re.Match[str]]:
    return list(re.finditer(rf"(?<![\w.]){re.escape(knob.value)}(?![\d.])", knob.old))


def _is_whole(knob: Knob) -> bool:
    return knob.value.lstrip("-").isdigit()


def _within(knob: Knob, value: float) -> float:
    value = min(max(value, knob.low), knob.high)
    return round(value) if _is_whole(knob) else float(f"{value:.8g}")


def _edit(knob: Knob, value: float) -> Edit:
    (start, end) = _places(knob)[0].span()
    text = str(int(value)) if _is_whole(knob) else repr(float(value))
    return Edit(path=knob.path, old=knob.old, new=knob.old[:start] + text + knob.old[end:])
