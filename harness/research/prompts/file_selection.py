"""Choosing which files a brief has room to show."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.research.task.definition import Program, Task
from harness.text import one_line

MAX_READ_ONLY_CHARACTERS = 60_000
_MAX_PROGRAM_CHARACTERS = 200_000
_MAX_OMITTED_READ_ONLY_CHARACTERS = 2000
_MAX_OMITTED_PROGRAM_CHARACTERS = 4000


@dataclass(frozen=True, kw_only=True)
class FileSelection:
    """The files that a brief shows, and the names of those that it leaves out."""

    shown: dict[str, str]
    """Each file's text by its path, in the order in which they are shown."""
    omitted: str
    """The other paths, on one line. Empty if there are none."""


def select_read_only_files(task: Task) -> FileSelection:
    """Choose among the files that cannot be edited: trusted scripts first, then the smallest that fit."""
    paths = [path for path in task.public if _is_read_only_material(task, path)]
    trusted_scripts = task.settings.trusted_scripts

    def priority(path: str) -> tuple[bool, int]:
        return path not in trusted_scripts, len(task.public[path].content)

    shown = {}
    room = MAX_READ_ONLY_CHARACTERS
    for path in sorted(paths, key=priority):
        file = task.public[path]
        size = len(file.content) + len(path)
        if size <= room and (text := file.text):
            shown[path] = text
            room -= size
    omitted = ", ".join(path for path in paths if path not in shown)
    return FileSelection(shown=shown, omitted=one_line(omitted, _MAX_OMITTED_READ_ONLY_CHARACTERS))


def select_program_files(program: Program, preferred: Collection[str] = ()) -> FileSelection:
    """Choose among the editable files: `preferred` first, documents last, and the smallest that fit.

    The first file in that order is shown whatever its size, so that there is always something to work on.
    """

    def priority(path: str) -> tuple[bool, bool, int]:
        return path not in preferred, path.endswith(".md"), len(program[path].content)

    chosen: list[str] = []
    room = _MAX_PROGRAM_CHARACTERS
    for path in sorted(program, key=priority):
        size = len(program[path].content) + len(path)
        if size <= room or not chosen:
            chosen.append(path)
            room -= size
    shown = {path: program[path].text or "" for path in sorted(chosen)}
    omitted = ", ".join(sorted(program.keys() - chosen))
    return FileSelection(shown=shown, omitted=one_line(omitted, _MAX_OMITTED_PROGRAM_CHARACTERS))


def _is_read_only_material(task: Task, path: str) -> bool:
    """Whether a public file is one that proposers may read but not edit."""
    if path == "task.toml" or path.startswith("agents/") or task.may_edit(path):
        return False
    # In a task made for another tool, all but the documents are that tool's settings, results and evaluator.
    return task.origin is None or path.endswith(".md")
