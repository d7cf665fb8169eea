"""Choosing which files a brief shows.

A small program is in the brief itself, which saves a role with tools its first turns. For a large one, the
brief names the files that matter most, and their text is in the bundle, which only a link with no tools gets.
"""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from harness.contracts.file_ranking import FileRanking, files_that_fit
from harness.files import Files
from harness.research.task.definition import Program, Task
from harness.text import one_line

MAX_READ_ONLY_BYTES = 60_000
_MAX_PROGRAM_BYTES = 200_000
_INLINE_PROGRAM_BYTES = 60_000
_INLINE_READ_ONLY_BYTES = 30_000
_NAMES_IN_BRIEF = 30
_NAMES_IN_BUNDLE = 200


@dataclass(frozen=True, kw_only=True)
class FileSelection:
    """How a brief shows some files. Each text is given by its path."""

    shown: dict[str, str]
    """In the brief itself."""
    named: str
    """The first paths of the rest, on one line. Empty if there are none."""
    bundled: dict[str, str]
    omitted: str
    """The first paths of those that are in neither the brief nor the bundle."""


class FileSelector:
    """Chooses among one task's files, which it ranks by the goal, the commands and earlier edits."""

    def __init__(self, task: Task, profile: str) -> None:
        self._task = task
        settings = task.settings
        steps = filter(None, (settings.candidate_step, settings.scoring_step, settings.inputs, settings.test))
        self._commands = "\n".join(shlex.join(step.command) for step in steps)
        self._ranking = FileRanking(task.public, f"{settings.goal}\n{self._commands}", profile)
        self._last_order: tuple[tuple[str, ...], list[str]] | None = None
        self._last_selection: tuple[Program, FileSelection] | None = None

    def read_only_files(self) -> FileSelection:
        """Choose among the files that cannot be edited. Those that the commands run come first."""
        task = self._task
        files = {path: file for path, file in task.public.items() if _is_read_only_material(task, path)}
        scripts = task.settings.trusted_scripts | set(self._commands.replace("'", " ").split())
        ranked = sorted(self._ranking.order(files), key=lambda path: path not in scripts)
        chosen = [path for path in files_that_fit(files, ranked, MAX_READ_ONLY_BYTES) if files[path].content]
        shown = chosen
        if _size_of(files, chosen) > _INLINE_READ_ONLY_BYTES:
            shown = [path for path in chosen if path in scripts]
        return _selection(files, ranked, shown=shown, chosen=chosen)

    def program_files(self, program: Program, preferred: Collection[str] = ()) -> FileSelection:
        """Choose among the editable files. `preferred` come first, and then those edited earlier."""
        if preferred:
            return self._select(program, preferred)
        if self._last_selection is None or self._last_selection[0] is not program:
            self._last_selection = (program, self._select(program, ()))
        return self._last_selection[1]

    def _select(self, program: Program, preferred: Collection[str]) -> FileSelection:
        paths = sorted(program)
        if _size_of(program, paths) <= _INLINE_PROGRAM_BYTES:
            return _selection(program, paths, shown=paths, chosen=paths)
        ranked = sorted(self._order(program), key=lambda path: path not in preferred)
        chosen = files_that_fit(program, ranked, _MAX_PROGRAM_BYTES)
        if ranked[0] not in chosen:  # too large by itself, but there must be something to work on
            chosen = ranked[:1]
        chosen = [path for path in chosen if program[path].content.strip()]
        return _selection(program, ranked, shown=[], chosen=chosen)

    def _order(self, program: Program) -> list[str]:
        """Rank a program's files. Most briefs in a row are about one parent, so the last order is kept."""
        original = self._task.program
        edited = tuple(path for path, file in program.items() if file != original.get(path))
        if self._last_order is None or self._last_order[0] != edited:
            self._last_order = (edited, self._ranking.order({*original, *edited}, edited))
        return [path for path in self._last_order[1] if path in program]


def _selection(
    files: Files, ranked: Sequence[str], *, shown: Sequence[str], chosen: Sequence[str]
) -> FileSelection:
    texts = {path: files[path].text or "" for path in chosen}
    in_brief = {path: texts[path] for path in shown}
    return FileSelection(
        shown=in_brief,
        named=_listed([path for path in ranked if path not in in_brief], _NAMES_IN_BRIEF),
        bundled={path: text for path, text in texts.items() if path not in in_brief},
        omitted=_listed([path for path in ranked if path not in texts], _NAMES_IN_BUNDLE),
    )


def _listed(paths: Sequence[str], limit: int) -> str:
    names = [one_line(path) for path in paths[:limit]]
    if len(paths) > limit:
        names.append(f"and {len(paths) - limit:,} more")
    return ", ".join(names)


def _size_of(files: Files, paths: Sequence[str]) -> int:
    return sum(len(files[path].content) + len(path) for path in paths)


def _is_read_only_material(task: Task, path: str) -> bool:
    """Whether a public file is one that proposers may read but not edit."""
    if path == "task.toml" or path.startswith("agents/") or path in task.program or task.is_output(path):
        return False
    # In a task made for another tool, all but the documents are that tool's settings, results and evaluator.
    return task.origin is None or path.endswith(".md")
