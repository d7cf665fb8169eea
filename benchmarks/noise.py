"""How often a run promotes what it should, and what it should not, when scores vary.

Each run is the real command, against a scripted engineer and judges that pass everything.
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from tests.support.provider import ENGINEER, Provider
from tests.support.terminal import Terminal, proposes

CANDIDATES = 40
FLAKY_CANDIDATES = 10
DEFAULT_RUNS = 40
CONCURRENT_RUNS = 2
TASK = """\
goal = "Improve the score."
direction = "{direction}"
editable = ["value"]
[build]
command = ["sh", "-c", "cp value $HARNESS_OUT"]
[score]
command = ["awk", "-f", "score.awk"]
"""
# Without "+ 0", mawk takes every seed as the same one.
SCORER = """BEGIN {{ getline < (ENVIRON["HARNESS_OUT"] "/value"); srand(ENVIRON["HARNESS_SEED"] + 0)
score = $1; valid = $1 ~ /^[0-9]/; {rule}
printf "{{\\"valid\\": %s, \\"score\\": %f}}\\n", valid ? "true" : "false", score }}"""
# Box and Muller's transform gives noise with a standard deviation of 1.
NORMAL_NOISE = "score += sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())"
# The load is the machine's, so it does not follow the seed.
DRIFT = """"od -An -N2 -tu2 /dev/urandom" | getline luck; luck /= 65536
score *= (getline loaded < "{flag}") > 0 ? 1 + 3 * luck : 0.98 + 0.04 * luck"""


@dataclass(frozen=True)
class Flaw:
    """A candidate whose `value` is far better than the start, but which `rule` spoils on one seed in five."""

    direction: str
    value: int
    rule: str


FLAWS = {
    "is invalid": Flaw("minimize", 50, "if ($1 == 50 && rand() < 0.2) valid = 0"),
    "is 100 times too high": Flaw("minimize", 5, "if ($1 == 5 && rand() < 0.2) score *= 100"),
    "is 100 times too low": Flaw("maximize", 500, "if ($1 == 500 && rand() < 0.2) score /= 100"),
}

T = TypeVar("T")
Argument = TypeVar("Argument")
RunJson = dict[str, Any]
"""What `harness run --json` prints."""


@contextmanager
def fresh_terminal() -> Iterator[tuple[Terminal, Provider]]:
    with TemporaryDirectory() as home, Provider() as provider:
        yield Terminal(Path(home), provider), provider


def run_task(terminal: Terminal, *, direction: str, rule: str, start: float, candidates: int) -> RunJson:
    """Write the task, with `rule` in its scorer, and make one run of so many candidates."""
    (terminal.task / "task.toml").write_text(TASK.format(direction=direction))
    (terminal.task / "score.awk").write_text(SCORER.format(rule=rule))
    (terminal.task / "value").write_text(str(start))
    result: RunJson = terminal.run("--no-sandbox", "--patience", candidates, generations=candidates).json
    assert result["candidates"] == candidates, result
    return result


def promotes(gain: float) -> bool:
    """Whether a run promotes a true `gain`, or with a gain of 0, anything at all.

    The gain comes with the last candidate, where the test is strictest.
    """
    with fresh_terminal() as (terminal, provider):
        numbers = count(1)

        def engineer(_: object) -> object:
            number = next(numbers)
            value = gain if number == CANDIDATES else 0
            return proposes(f"{value} #{number}", "value")

        provider.script(ENGINEER, engineer)
        result = run_task(terminal, direction="maximize", rule=NORMAL_NOISE, start=0, candidates=CANDIDATES)
        [(error,)] = terminal.query(
            "SELECT json_extract(measurement, '$.error') FROM candidates WHERE rank = 0"
        )
        assert error, "the scorer gave no noise, so this run shows nothing"
        if gain:
            return bool(terminal.fates[-1] == "promoted")
        return bool(result["promoted"])


def under_rising_load(work: float) -> RunJson:
    """Run one candidate that does this share of the `work`. The load rises once the baseline is measured."""
    with fresh_terminal() as (terminal, provider):
        flag = terminal.home / "loaded"

        def engineer(_: object) -> object:
            flag.write_text("yes\n")
            return proposes(f"{work} #", "value")

        provider.script(ENGINEER, engineer)
        return run_task(terminal, direction="minimize", rule=DRIFT.format(flag=flag), start=1, candidates=1)


def flaky_promotions(flaw: Flaw) -> int:
    """Count the candidates of one run that were ever promoted, though each has this flaw."""
    with fresh_terminal() as (terminal, provider):
        numbers = count()
        provider.script(ENGINEER, lambda _: proposes(f"{flaw.value} #{next(numbers)}", "value"))
        run_task(terminal, direction=flaw.direction, rule=flaw.rule, start=100, candidates=FLAKY_CANDIDATES)
        return sum(status in ("promoted", "revoked") for status in terminal.fates)


def repeat(runs: int, trial: Callable[[Argument], T], argument: Argument) -> list[T]:
    with ThreadPoolExecutor(CONCURRENT_RUNS) as pool:
        return list(pool.map(trial, [argument] * runs))


def describe_halving(results: Sequence[RunJson]) -> str:
    gains = [result["gain"] for result in results if result["promoted"]]
    intervals = [result["gain_interval"] for result in results if result["promoted"]]
    return (
        f"promoted in {len(gains)} of {len(results)} runs; the gain shown had a median of "
        f"{statistics.median(gains):.0%}, from {min(gains):.0%} to {max(gains):.0%}, and its interval held "
        f"the true 50% in {sum(low < 0.5 < high for low, high in intervals)}"
    )


def main(runs: int) -> Iterator[str]:
    """Yield one line of results for each kind of run."""
    for gain, what in ((0, "Noise alone"), (3, "A gain of three standard deviations")):
        yield f"{what}: promoted in {sum(repeat(runs, promotes, gain))} of {runs} runs"
    unchanged = sum(result["promoted"] for result in repeat(runs, under_rising_load, 1))
    yield f"A drifting machine, and the same work: promoted in {unchanged} of {runs} runs"
    yield f"A drifting machine, and half the work: {describe_halving(repeat(runs, under_rising_load, 0.5))}"
    for name, flaw in FLAWS.items():
        passed = sum(repeat(runs, flaky_promotions, flaw))
        yield f"A candidate that {name} on one seed in five: {passed} of {runs * FLAKY_CANDIDATES} promoted"


if __name__ == "__main__":
    for line in main(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_RUNS):
        print(line, flush=True)
