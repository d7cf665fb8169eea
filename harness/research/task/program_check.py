"""Refusing a task whose editable files cannot be worked on, with the reason."""

import shlex
from pathlib import Path

from wcmatch import glob

from harness.errors import ConfigError
from harness.research.task.definition import Task
from harness.research.task.evolve_blocks import has_blocks, marker_error
from harness.research.task.file_kinds import is_source
from harness.workspace.patterns import matches


def check_program(task: Task, source: Path) -> None:
    """Refuse an `editable` pattern that selects nothing, unpaired markers, and an oversized program."""
    program = task.program
    is_default = task.guard is not None and not task.guard.patterns
    if is_default and not program:
        raise ConfigError(f"{task.folder}: there is nothing to edit. {_why_default_is_empty(task)}")
    for pattern in () if is_default else task.settings.editable:
        if any(matches(path, pattern) for path in program):
            continue
        if program and glob.is_magic(pattern):  # it may be meant for files that candidates will add
            continue
        setting = "--edit" if task.options.edit else f"{source}: editable"
        raise ConfigError(f"{setting}: {pattern!r} {_why_not_editable(task, pattern)}")
    for path, file in program.items():
        if has_blocks(file) and (error := marker_error(file)):
            raise ConfigError(f"{task.folder / path}: {error}")
    if sum(len(file.content) for file in program.values()) > task.max_program_bytes:
        raise ConfigError(
            f"{source}: editable: these files are over the limit of {task.max_program_bytes:,} bytes"
        )


def _why_default_is_empty(task: Task) -> str:
    assert task.guard
    sources = sorted(filter(is_source, task.public))
    path = next((path for path in sources if path in task.guard.named), sources[0] if sources else None)
    reason = path and task.guard.why_fixed(path)
    if not (path and reason):
        return "It has no source file of a kind that harness knows: name what may change with --edit"
    return (
        f"{path} {reason}, so by default it stays as it is. "
        f"If candidates may change it, say so with --edit {shlex.quote(path)}"
    )


def _why_not_editable(task: Task, pattern: str) -> str:
    if pattern in task.settings.trusted_scripts:
        return "is named by a trusted step, which runs on the original files and reads $HARNESS_OUT"
    if any(matches(path, pattern) for path in task.hidden):
        return "is hidden"
    if pattern in task.left_out:
        return f"{task.left_out[pattern]}; take the secret out, or if it is none, name it with --include"
    for path in task.public:
        if task.guard and matches(path, pattern) and (reason := task.guard.why_fixed(path)):
            return reason if path == pattern else f"selects nothing: {path} {reason}; name each file in full"
    if any(matches(path, pattern) for path in task.ignored):
        return "matches only files that git ignores; name them one by one"
    if pattern in task.public:
        return "is a link: name what it leads to" if task.public[pattern].is_link else "is not UTF-8 text"
    return "matches no file that can be edited"
