"""How often noise alone is promoted, and how often a true gain of three standard deviations is.

Each run is the real command, against a scripted engineer and judges that pass everything.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.provider import ENGINEER, Provider
from tests.user import User, proposes

CANDIDATES = 40
TASK = """\
goal = "Raise the score."
direction = "maximize"
editable = ["value"]
[build]
command = ["sh", "-c", "cp value $HARNESS_OUT"]
[score]
command = ["awk", "-f", "score.awk"]
"""
# Box and Muller's transform gives noise with a standard deviation of 1.
SCORER = """BEGIN { getline < (ENVIRON["HARNESS_OUT"] "/value"); srand(ENVIRON["HARNESS_SEED"])
noise = sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())
printf "{\\"valid\\": true, \\"score\\": %f}\\n", $1 + noise }"""


def promotes(gain: float) -> bool:
    """The gain comes with the last candidate, where the margin is widest."""
    with TemporaryDirectory() as home, Provider() as provider:
        user, numbers = User(Path(home), provider), count(1)
        for name, text in (("task.toml", TASK), ("score.awk", SCORER), ("value", "0")):
            (user.task / name).write_text(text)
        provider.script(
            ENGINEER, lambda _: proposes(f"{gain * ((n := next(numbers)) == CANDIDATES)} #{n}", "value")
        )
        result = user.run("--no-sandbox", "--patience", CANDIDATES, generations=CANDIDATES).json
        assert result["candidates"] == CANDIDATES, result
        return bool(user.fates[-1] == "promoted" if gain else result["promoted"])


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 40
    with ThreadPoolExecutor(2) as pool:
        for gain, what in ((0, "Noise alone"), (3, "A gain of three standard deviations")):
            print(f"{what}: promoted in {sum(pool.map(promotes, [gain] * runs))} of {runs} runs", flush=True)
