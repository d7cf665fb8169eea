"""Finding what runs of OpenEvolve and ShinkaEvolve have left in a task's folder, under any name."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.reading import path_in_task

_MAX_DEPTH = 20
_MOST_SEARCHED = 500
_OUTPUT_FILE = re.compile(
    r"openevolve_\d{8}_\d{6}\.log|evolution_trace\w*\.(jsonl?|hdf5)(\.gz)?|evolution_run\.log"
    r"|(programs|prompts|evolution_db)\.sqlite(-wal|-shm|-journal)?"
)
_DATABASES = {"programs.sqlite", "evolution_db.sqlite"}
_OF_A_GENERATION = re.compile(r"(main|original)\.\w+|results|attempts|edit\.diff|rewrite\.txt|metrics\.json")


@dataclass(frozen=True)
class _Wants:
    """What the task's own code may read, though it looks like output."""

    best: bool
    checkpoints: bool


def find_products(folder: Path, named: Iterable[str], evaluator: str, program: str) -> list[str]:
    """Their paths in the task. `named` are those that a config gives for output."""
    code = read_text(folder / evaluator)
    paths = filter(None, (path_in_task(folder, written) for written in named if written))
    # A config may send its logs to a folder that also holds the evaluator's data.
    found = [
        folder / path for path in paths if not re.search(rf"[\"'/]{re.escape(Path(path).name)}[\"'/]", code)
    ]
    wants = _Wants(best="best_program" in code, checkpoints=_is_mentioned("checkpoints", folder))
    found += _search(folder, wants, above=())
    needed = {folder / evaluator, folder / program}
    found = [path for path in found if not any(file.is_relative_to(path) for file in needed)]
    return sorted({path.relative_to(folder).as_posix() for path in found})


def _is_mentioned(word: str, folder: Path) -> bool:
    for file in (*folder.glob("*"), *islice(folder.rglob("*.py"), _MOST_SEARCHED)):
        with suppress(ConfigError):
            if file.is_file() and file.suffix not in (".md", ".log") and word in read_text(file):
                return True
    return False


def _search(folder: Path, wants: _Wants, above: tuple[str, ...]) -> list[Path]:
    real = os.path.realpath(folder)
    try:
        names = set(os.listdir(folder))
    except OSError:
        return []  # whoever reads the task reports it
    if above and (real in above or len(above) > _MAX_DEPTH or "pyvenv.cfg" in names):
        return []
    if above and _is_output(folder.name, names, wants):
        return [folder]
    found = [folder / name for name in names if _OUTPUT_FILE.fullmatch(name)]
    if not above and {"programs", "metadata.json"} <= names and _holds_only_json(folder / "programs"):
        found.append(folder / "programs")  # a db_path of "."
    for name in names - {".git"}:
        if os.path.isdir(folder / name):
            found += _search(folder / name, wants, (*above, real))
    holds_nothing_else = names and {folder / name for name in names} <= set(found)
    return [folder] if above and holds_nothing_else else found


def _is_output(name: str, holds: set[str], wants: _Wants) -> bool:
    if name == "checkpoints" and not wants.checkpoints:
        return True
    if re.fullmatch(r"checkpoint_\d+", name):  # a model's checkpoints have such names too
        return "programs" in holds or all(n.endswith(".json") or n.startswith("best_program") for n in holds)
    if re.fullmatch(r"gen_\d+", name):
        return not holds or any(map(_OF_A_GENERATION.fullmatch, holds))
    if name.startswith("openevolve_output") or "best_program_info.json" in holds:
        return not wants.best
    if name == "best" and any(n.startswith(("best_program.", "main.")) for n in holds):
        return not wants.best
    is_database = {"programs", "metadata.json"} <= holds <= {"programs", "metadata.json", "artifacts"}
    return is_database or bool(_DATABASES & holds) or {"metrics.json", "correct.json"} <= holds


def _holds_only_json(folder: Path) -> bool:
    return all(path.suffix == ".json" for path in folder.glob("*"))
