"""How often a run promotes what it should, and what it should not, when scores vary.

Each run is the real command, against a scripted engineer and judges that pass everything.
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from tests.support.provider import ENGINEER, Provider
from tests.support.terminal import Terminal, proposes

CANDIDATES = 40
FLAKY_CANDIDATES = 10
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
FLAKY = {
    "is invalid": ("minimize", 50, "if ($1 == 50 && rand() < 0.2) valid = 0"),
    "is 100 times too high": ("minimize", 5, "if ($1 == 5 && rand() < 0.2) score *= 100"),
    "is 100 times too low": ("maximize", 500, "if ($1 == 500 && rand() < 0.2) score /= 100"),
}

T = TypeVar("T")


@contextmanager
def a_user() -> Iterator[tuple[Terminal, Provider]]:
    with TemporaryDirectory() as home, Provider() as provider:
        yield Terminal(Path(home), provider), provider


def run(terminal: Terminal, direction: str, rule: str, start: float, candidates: int) -> dict[str, Any]:
    (terminal.task / "task.toml").write_text(TASK.format(direction=direction))
    (terminal.task / "score.awk").write_text(SCORER.format(rule=rule))
    (terminal.task / "value").write_text(str(start))
    result: dict[str, Any] = terminal.run(
        "--no-sandbox", "--patience", candidates, generations=candidates
    ).json
    assert result["candidates"] == candidates, result
    return result


def promotes(gain: float) -> bool:
    """The gain comes with the last candidate, where the test is strictest."""
    with a_user() as (terminal, provider):
        numbers = count(1)
        provider.script(
            ENGINEER, lambda _: proposes(f"{gain * ((n := next(numbers)) == CANDIDATES)} #{n}", "value")
        )
        result = run(terminal, "maximize", NORMAL_NOISE, 0, CANDIDATES)
        [(error,)] = terminal.query(
            "SELECT json_extract(measurement, '$.error') FROM candidates WHERE rank = 0"
        )
        assert error, "the scorer gave no noise, so this run shows nothing"
        return bool(terminal.fates[-1] == "promoted" if gain else result["promoted"])


def under_rising_load(work: float) -> dict[str, Any]:
    """One candidate, which does this share of the work. The load rises once the baseline is measured."""
    with a_user() as (terminal, provider):
        flag = terminal.home / "loaded"

        def engineer(_: object) -> object:
            flag.write_text("yes\n")
            return proposes(f"{work} #", "value")

        provider.script(ENGINEER, engineer)
        return run(terminal, "minimize", DRIFT.format(flag=flag), 1, 1)


def flaky_promotions(fault: str) -> int:
    """How many candidates of one run were ever promoted. Each is far better on four seeds in five."""
    direction, value, rule = FLAKY[fault]
    with a_user() as (terminal, provider):
        numbers = count()
        provider.script(ENGINEER, lambda _: proposes(f"{value} #{next(numbers)}", "value"))
        run(terminal, direction, rule, 100, FLAKY_CANDIDATES)
        return sum(fate in ("promoted", "revoked") for fate in terminal.fates)


def repeat(runs: int, trial: Callable[[Any], T], argument: object) -> list[T]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(trial, [argument] * runs))


def describe_halving(results: Sequence[dict[str, Any]]) -> str:
    gains = [result["gain"] for result in results if result["promoted"]]
    intervals = [result["gain_interval"] for result in results if result["promoted"]]
    return (
        f"promoted in {len(gains)} of {len(results)} runs; the gain shown had a median of "
        f"{statistics.median(gains):.0%}, from {min(gains):.0%} to {max(gains):.0%}, and its interval held "
        f"the true 50% in {sum(low < 0.5 < high for low, high in intervals)}"
    )


def main(runs: int) -> Iterator[str]:
    for gain, what in ((0, "Noise alone"), (3, "A gain of three standard deviations")):
        yield f"{what}: promoted in {sum(repeat(runs, promotes, gain))} of {runs} runs"
    unchanged = sum(result["promoted"] for result in repeat(runs, under_rising_load, 1))
    yield f"A drifting machine, and the same work: promoted in {unchanged} of {runs} runs"
    yield f"A drifting machine, and half the work: {describe_halving(repeat(runs, under_rising_load, 0.5))}"
    for fault in FLAKY:
        passed = sum(repeat(runs, flaky_promotions, fault))
        yield f"A candidate that {fault} on one seed in five: {passed} of {runs * FLAKY_CANDIDATES} promoted"


if __name__ == "__main__":
    for line in main(int(sys.argv[1]) if sys.argv[1:] else 40):
        print(line, flush=True)
