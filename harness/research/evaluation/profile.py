"""Profiling whatever Python a command runs, with no change to the user's files."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.text import clean_text, one_line

_SAMPLER = Path(__file__).with_name("sampler.py")
_SHOWN_FUNCTIONS = 20
_MIN_SHARE = 0.005
_MAX_SAMPLE_FILE_BYTES = 50_000_000


def install_sampler(folder: Path) -> None:
    """Write the module that starts the sampler in each Python with `folder` on its PYTHONPATH."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_bytes(_SAMPLER.read_bytes())


def summarize_samples(folder: Path, is_editable: Callable[[str], bool]) -> str:
    """List the editable functions that took most of the CPU time. Empty if no sample was in one.

    Time in other code, such as a library's, is charged to the editable function that called it.
    """
    total = 0.0
    own: dict[str, float] = defaultdict(float)
    with_calls: dict[str, float] = defaultdict(float)
    for seconds, stack in _read_samples(folder):
        total += seconds
        functions = [function for function in stack if is_editable(function.rpartition(":")[0])]
        if functions:
            own[functions[0]] += seconds
        for function in set(functions):
            with_calls[function] += seconds
    top = sorted(own, key=own.__getitem__, reverse=True)[:_SHOWN_FUNCTIONS]
    rows = [
        f"{own[function] / total:6.1%} {with_calls[function] / total:6.1%}  {one_line(function)}"
        for function in top
        if own[function] >= _MIN_SHARE * total
    ]
    if not rows:
        return ""
    share = sum(own.values()) / total
    heading = f"{share:.0%} of {total:.1f} s of CPU time was in or under editable functions."
    return "\n".join([heading, "   own  total  function", *rows])


def _read_samples(folder: Path) -> Iterator[tuple[float, list[str]]]:
    """Yield each sample's seconds and stack. The command could write here, so no link is followed."""
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_file():
            continue
        with suppress(OSError, ValueError), path.open("rb") as file:
            for line in clean_text(file.read(_MAX_SAMPLE_FILE_BYTES)).splitlines():
                seconds, *stack = line.split("\t")
                if 0 < float(seconds) < math.inf:
                    yield float(seconds), stack
