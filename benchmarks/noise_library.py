"""How often a run promotes a true gain of 7% in a real library, and a change that does nothing.

The library is mistune, with some wasted work planted in it. Each trial is the real command with a fresh
ledger, against a scripted engineer and judges that pass everything, while one core is kept busy. Every
candidate is the first of its run, where the test is least strict.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.noise import RunJson, fresh_terminal
from tests.support.provider import ENGINEER, envelope

LIBRARY = "mistune==3.4.0"
WANTED_GAIN = 0.07
SECTIONS = 250
CALIBRATION_ROUNDS = 3
CALIBRATION_RUNS = 15

TASK = """\
goal = "Render Markdown faster."
direction = "minimize"
editable = ["mistune/**/*.py"]
[bench]
command = ["python", "perf.py"]
"""
BENCHMARK = f"""\
import mistune
SECTION = '''## Part %d

Some *stress*, some **weight**, `code`, and a [link](page.html "title") in a paragraph
that runs over ~~two~~ three
lines.

- One item
- Another, with _more_
  1. And one within it

> A quotation.

'''
mistune.html("".join(SECTION % number for number in range({SECTIONS})))
"""
PLANTED_FILE = "mistune/__init__.py"
WASTE = "    _render(text[: int(len(text) * {share:.4f})])\n"
PLANTED = """

_render = html


def html(text):
    page = _render(text)
{waste}    return page
"""
TIMED = """\
    from time import perf_counter
    started = perf_counter()
{waste}    print(perf_counter() - started)
"""


def fetch_library(folder: Path) -> Path:
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--target",
        str(folder),
        LIBRARY,
    ]
    subprocess.run(command, check=True)
    return folder / "mistune"


def write_task(folder: Path, package: Path, waste: str) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(package, folder / "mistune", ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / PLANTED_FILE).open("a") as file:
        file.write(PLANTED.format(waste=waste))
    (folder / "perf.py").write_text(BENCHMARK)
    (folder / "task.toml").write_text(TASK)
    return folder


def run_benchmark(folder: Path) -> tuple[float, float]:
    """Return the seconds of the whole benchmark, and those of the wasted work, which it prints."""
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "perf.py"], cwd=folder, env={})
    return time.perf_counter() - started, float(printed)


def true_gain(scratch: Path, package: Path, share: float) -> tuple[float, float]:
    """Measure, without the product, the gain from taking out this `share` of wasted work, and the seconds.

    The waste is timed within each run, so that a machine whose speed drifts gives the same ratio.
    """
    folder = write_task(scratch / "slow", package, TIMED.format(waste=WASTE.format(share=share)))
    run_benchmark(folder)  # which compiles the library
    runs = [run_benchmark(folder) for _ in range(CALIBRATION_RUNS)]
    gain = statistics.median(wasted / whole for whole, wasted in runs)
    return gain, statistics.median(whole for whole, _ in runs)


def calibrate(scratch: Path, package: Path) -> float:
    """Return the share of the text that must be rendered twice, for its removal to be the wanted gain."""
    share = WANTED_GAIN
    for _ in range(CALIBRATION_ROUNDS):
        gain, _ = true_gain(scratch, package, share)
        share *= WANTED_GAIN / gain
    return share


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def trial(package: Path, waste: str, replacement: str) -> RunJson:
    """Make a run whose one candidate puts `replacement` in place of the wasted work."""
    with fresh_terminal() as (terminal, provider):
        write_task(terminal.task, package, waste)
        edit = {"path": PLANTED_FILE, "old": waste, "new": replacement}
        provider.script(ENGINEER, envelope("propose", edits=[edit]))
        result = terminal.run()
        assert result.code == 0, result.err
        assert terminal.fates[0] in ("promoted", "unconfirmed", "not_better"), result.err
        return dict(result.json)


def main(package: Path | None, gain_trials: int, null_trials: int) -> Iterator[str]:
    """Yield the planted gain as measured, and then one line of results for each kind of trial."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        package = package or fetch_library(scratch / "library")
        share = calibrate(scratch, package)
        gain, seconds = true_gain(scratch, package, share)
        yield f"The planted gain: {gain:.1%} of {seconds:.2f} s, over {CALIBRATION_RUNS} runs with no load"

        waste = WASTE.format(share=share)
        with busy_core():
            promoted = [
                run for run in (trial(package, waste, "") for _ in range(gain_trials)) if run["promoted"]
            ]
            shown = ", ".join(f"{run['gain']:.1%}" for run in promoted)
            held = sum(run["gain_interval"][0] <= gain <= run["gain_interval"][1] for run in promoted)
            yield (
                f"That gain, with one core busy: promoted in {len(promoted)} of {gain_trials} runs; "
                f"shown as {shown or 'nothing'}; the interval held the planted gain in {held}"
            )
            comment = f"{waste}    # This changes nothing.\n"
            lucky = sum(trial(package, waste, comment)["promoted"] for _ in range(null_trials))
            yield f"A change that does nothing, likewise: promoted in {lucky} of {null_trials} runs"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--package", type=Path, help=f"mistune's package folder. Default: pip fetches {LIBRARY}"
    )
    parser.add_argument("--gain-trials", type=int, default=10)
    parser.add_argument("--null-trials", type=int, default=20)
    arguments = parser.parse_args()
    for line in main(arguments.package, arguments.gain_trials, arguments.null_trials):
        print(line, flush=True)
