"""The task formats that can be imported, and how to add one.

An importer is a function that takes a task's folder and returns an `ImportedTask`:

- `settings`: the task.toml that the folder amounts to;
- `origin`: the tool's name, its evaluator, and the output that its runs have left in the folder.

An importer runs none of the task's code. It raises `ConfigError`, naming the file and the key, for any
setting that would change the score and cannot be honoured.

To add a format:

1. Write its importer in a module beside this one. `benchmark.py` is the shortest example.
2. Add the importer to `IMPORTERS`. Under the same name, add the files that identify such a folder to the
   table of marker files that `harness.paths.format_of` reads.
3. If the tool's evaluator runs the candidate itself, write a bridge that calls that evaluator inside the
   sandbox (see `bridges/harness_bridge/__init__.py`), and build the settings with `bridged_settings`.
"""

from collections.abc import Callable
from pathlib import Path

from harness.paths import format_of
from harness.research.task.importers.base import ImportedTask
from harness.research.task.importers.benchmark import import_benchmark
from harness.research.task.importers.openevolve import import_openevolve
from harness.research.task.importers.shinka import import_shinka

IMPORTERS: dict[str, Callable[[Path], ImportedTask]] = {
    "OpenEvolve": import_openevolve,
    "ShinkaEvolve": import_shinka,
    "ECDSA.fail": import_benchmark,
}


def import_task(folder: Path) -> ImportedTask | None:
    """Import the task in `folder`. Return None if it is not in another tool's format."""
    importer = IMPORTERS.get(format_of(folder) or "")
    return importer(folder) if importer else None
