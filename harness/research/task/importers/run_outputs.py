"""Finding the output that runs of OpenEvolve and ShinkaEvolve have left in a task's folder.

Output folders can have any name, so they are mostly recognised by what they hold.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.task_paths import path_in_task

_MAX_DEPTH = 20
_MAX_PYTHON_FILES_SEARCHED = 500
_OUTPUT_FILE = re.compile(
    r"openevolve_\d{8}_\d{6}\.log|evolution_trace\w*\.(jsonl?|hdf5)(\.gz)?|evolution_run\.log"
    r"|(programs|prompts|evolution_db)\.sqlite(-wal|-shm|-journal)?"
)
_OPENEVOLVE_DATABASE = {"programs", "metadata.json"}
_SHINKA_DATABASES = {"programs.sqlite", "evolution_db.sqlite"}
_SHINKA_RESULTS = {"metrics.json", "correct.json"}
_GENERATION_ENTRY = re.compile(r"(main|original)\.\w+|results|attempts|edit\.diff|rewrite\.txt|metrics\.json")


@dataclass(frozen=True, kw_only=True)
class _UsedByTask:
    """The kinds of output that the task's own code mentions. It may read them, so they are kept."""

    best_program: bool
    checkpoints: bool


def find_run_outputs(folder: Path, *, configured: Iterable[str], evaluator: str, program: str) -> list[str]:
    """Return the paths, in the task, of all output. `configured` are the output paths that configs name."""
    evaluator_code = read_text(folder / evaluator)
    outputs = _configured_outputs(folder, configured, evaluator_code)
    used = _UsedByTask(
        best_program="best_program" in evaluator_code,
        checkpoints=_is_mentioned("checkpoints", folder),
    )
    outputs += _search(folder, used, ancestors=())
    required = {folder / evaluator, folder / program}
    outputs = [path for path in outputs if not any(file.is_relative_to(path) for file in required)]
    return sorted({path.relative_to(folder).as_posix() for path in outputs})


def _configured_outputs(folder: Path, configured: Iterable[str], evaluator_code: str) -> list[Path]:
    """List the configured paths that exist, except any that the evaluator names.

    A config may send its logs to a folder that also holds the evaluator's data.
    """
    outputs = []
    for entry in filter(None, configured):
        path = path_in_task(folder, entry)
        if path and not re.search(rf"[\"'/]{re.escape(Path(path).name)}[\"'/]", evaluator_code):
            outputs.append(folder / path)
    return outputs


def _is_mentioned(word: str, folder: Path) -> bool:
    """Whether a top-level file or a Python file of the task has the word. Notes and logs do not count."""
    for file in (*folder.glob("*"), *islice(folder.rglob("*.py"), _MAX_PYTHON_FILES_SEARCHED)):
        with suppress(ConfigError):
            if file.is_file() and file.suffix not in (".md", ".log") and word in read_text(file):
                return True
    return False


def _search(folder: Path, used: _UsedByTask, ancestors: tuple[str, ...]) -> list[Path]:
    """List the output at or below `folder`. `ancestors` are the real paths above it, within the task."""
    real_path = os.path.realpath(folder)
    try:
        names = set(os.listdir(folder))
    except OSError:
        return []  # reported later, when the task's files are read
    is_top = not ancestors
    if not is_top:
        if real_path in ancestors or len(ancestors) > _MAX_DEPTH or "pyvenv.cfg" in names:
            return []
        if _is_output_folder(folder.name, names, used):
            return [folder]
    outputs = [folder / name for name in names if _OUTPUT_FILE.fullmatch(name)]
    if is_top and names >= _OPENEVOLVE_DATABASE and _holds_only_json(folder / "programs"):
        outputs.append(folder / "programs")  # left by a db_path of "."
    for name in names - {".git"}:
        if os.path.isdir(folder / name):
            outputs += _search(folder / name, used, (*ancestors, real_path))
    holds_only_output = names and {folder / name for name in names} <= set(outputs)
    return [folder] if holds_only_output and not is_top else outputs


def _is_output_folder(name: str, entries: set[str], used: _UsedByTask) -> bool:
    if name == "checkpoints" and not used.checkpoints:
        return True
    if re.fullmatch(r"checkpoint_\d+", name):  # a trained model's checkpoints have such names too
        if "programs" in entries:
            return True
        return all(entry.endswith(".json") or entry.startswith("best_program") for entry in entries)
    if re.fullmatch(r"gen_\d+", name):
        return not entries or any(_GENERATION_ENTRY.fullmatch(entry) for entry in entries)
    if _may_hold_best_program(name, entries):
        return not used.best_program
    is_openevolve_database = entries - {"artifacts"} == _OPENEVOLVE_DATABASE
    return is_openevolve_database or bool(entries & _SHINKA_DATABASES) or entries >= _SHINKA_RESULTS


def _may_hold_best_program(name: str, entries: set[str]) -> bool:
    if name.startswith("openevolve_output") or "best_program_info.json" in entries:
        return True
    return name == "best" and any(entry.startswith(("best_program.", "main.")) for entry in entries)


def _holds_only_json(folder: Path) -> bool:
    return all(path.suffix == ".json" for path in folder.glob("*"))
