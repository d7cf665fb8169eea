"""Run the two examples and a sample of AlgoTune at $1 a task, and print the results beside published ones."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import held_out, report
from benchmarks.results.benchmark import EXAMPLES, Benchmark
from benchmarks.results.checkout import SAMPLE_SIZE, AlgoTuneTask, read_tasks
from benchmarks.results.searches import Searches
from benchmarks.results.task_folder import TaskWriter
from harness.config import suggest
from harness.errors import ConfigError, HarnessError, InterruptError
from harness.research.config import missing_keys
from harness.routing.table import load_table
from harness.routing.table_lookup import find_routes
from harness.sandbox.confinement import landlock
from harness.spend.money import as_usd, parse_budget
from harness.text import say
from harness.workspace.env_file import read_environment

_REHEARSAL = {"generations": 1, "inputs": 2, "repeats": 1, "confirm_seconds": 1}
_LIST_PACKAGES = """\
import platform, importlib.metadata as m
found = {each.name.lower(): each.version for each in m.distributions()}
packages = [f"{name} {found[name]}" for name in ("numpy", "scipy", "numba") if name in found]
print(*packages, f"Python {platform.python_version()}", sep=", ")
"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-results", description=__doc__)
    add = parser.add_argument
    add("--budget", default="", help="the most for all tasks together, with what earlier commands spent")
    add("--algotune", type=Path, help="a checkout of AlgoTune. Without one, only the examples are run")
    add("--routes", default="cheap", help="a route table, by path or name. Default: cheap")
    add("--python", type=Path, default=Path(sys.executable), help="the Python that runs AlgoTune's tasks")
    add("--folder", type=Path, help="where the ledger and the scores are kept. Default: results/ROUTES")
    add("--tasks", nargs="+", metavar="NAME", help="run only these")
    add("--inputs", type=_count, default=held_out.INPUTS, help="how many held-out inputs are timed")
    add("--repeats", type=_count, default=held_out.REPEATS, help="how often each of them is timed")
    add("--confirm-seconds", type=_count, default=180, help="how long a gain may be run on fresh seeds")
    add("--generations", type=_count, help="as for harness run")
    add("--minutes", type=_count, help="as for harness run, for each task")
    add("--rehearse", action="store_true", help="use stand-ins for the models, as happens with no key")
    return parser.parse_args()


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 10_000:
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 10000")
    return int(text)


def read_algotune(checkout: Path | None) -> dict[str, AlgoTuneTask]:
    if checkout is None:
        say("no checkout of AlgoTune is named (for make, ALGOTUNE=DIR), so only the examples are run")
        return {}
    try:
        landlock.version()
    except OSError as error:
        raise ConfigError("AlgoTune's solvers are timed under Landlock, which needs Linux 5.13") from error
    return {task.name: task for task in read_tasks(checkout.expanduser())}


def choose_tasks(chosen: list[str] | None, algotune: dict[str, AlgoTuneTask]) -> list[str]:
    known = [*EXAMPLES, *algotune]
    for name in chosen or []:
        if name not in known:
            raise ConfigError(f"--tasks: {name!r} is no task that can be run: {suggest(name, known)}")
    return list(dict.fromkeys(chosen or known[: len(EXAMPLES) + SAMPLE_SIZE]))


def list_packages(python: Path) -> str:
    try:
        return subprocess.check_output([python, "-I", "-c", _LIST_PACKAGES], text=True).strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise ConfigError(f"--python: {python} does not run") from error


def set_up(options: argparse.Namespace, temporary: Path) -> Benchmark:
    """Check the options, and describe the work. A rehearsal's goes into the `temporary` folder."""
    budget = parse_budget(options.budget)
    algotune = read_algotune(options.algotune)
    routes = find_routes(options.routes)
    unset = missing_keys(load_table(routes, read_environment()))
    if unset and not options.rehearse:
        say(f"this is a REHEARSAL. For results, set {' and '.join(unset)}, in your shell or in .env")
    is_rehearsal = options.rehearse or bool(unset)
    if is_rehearsal:
        vars(options).update(_REHEARSAL)

    folder = (temporary if is_rehearsal else options.folder or Path("results", routes.stem)).resolve()
    limits = {"generations": options.generations, "minutes": options.minutes}
    searches = Searches(
        ledger=folder / "ledger",
        budget_usd=as_usd(budget),
        routes=routes,
        limits=[f"--{name}={value}" for name, value in limits.items() if value],
        is_rehearsal=is_rehearsal,
    )
    python = options.python.absolute()
    writer = TaskWriter(
        library=folder / "steps",
        python=python,
        packages=list_packages(python),
        confirm_seconds=options.confirm_seconds,
    )
    return Benchmark(
        folder=folder,
        algotune=algotune,
        searches=searches,
        writer=writer,
        inputs=options.inputs,
        repeats=options.repeats,
    )


def print_report(benchmark: Benchmark, names: list[str]) -> None:
    results = [benchmark.result(name) for name in names]
    searches = benchmark.searches
    if searches.is_rehearsal:
        print(*report.describe_rehearsal(results), sep="\n")
        return
    finished = {result.name for result in results if result.algotune and result.is_finished}
    conditions = report.Conditions(
        budget_usd=searches.budget_usd,
        spent_usd=searches.spent_usd(),
        links=searches.links_used(),
        packages=benchmark.writer.packages,
        inputs=benchmark.inputs,
        repeats=benchmark.repeats,
        is_whole_sample=finished == set(list(benchmark.algotune)[:SAMPLE_SIZE]),
    )
    print(*report.describe(results, conditions), sep="\n")
    print(f"The runs: harness dashboard --ledger {searches.ledger}")


def main(options: argparse.Namespace) -> None:
    with TemporaryDirectory() as temporary:
        benchmark = set_up(options, Path(temporary))
        names = choose_tasks(options.tasks, benchmark.algotune)
        benchmark.searches.set_cap()
        benchmark.writer.write_library()
        try:
            for number, name in enumerate(names, 1):
                say(f"task {number} of {len(names)}: {name}")
                benchmark.advance(name)
        finally:
            print_report(benchmark, names)


if __name__ == "__main__":
    try:
        main(parse_options())
    except HarnessError as error:
        say(str(error))
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(InterruptError.exit_code)
