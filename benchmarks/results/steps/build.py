"""The build step: time the candidate, and keep its answers for the scorer."""

import ast
import os
from pathlib import Path

from benchmarks.results.steps import timer
from benchmarks.results.steps.source import calls, imports

# By AlgoTune's rules.
_BANNED_IMPORTS = {"ctypes"}
_BANNED_CALLS = {"exec", "eval", "compile"}


class BannedImportOrCallError(Exception):
    """The solver breaks a rule. A role is shown only the name of this class."""


def main() -> None:
    module = ast.parse(Path("solver.py").read_bytes(), "solver.py")
    if banned := imports(module) & _BANNED_IMPORTS | calls(module) & _BANNED_CALLS:
        raise BannedImportOrCallError(", ".join(sorted(banned)))
    folder = Path(os.environ["HARNESS_OUT"])
    timer.write_times(folder, timer.time_solver(answer_folder=folder))


if __name__ == "__main__":
    main()
