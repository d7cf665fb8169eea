"""Applying a proposal's edits to a program, within the limits that the task sets."""

import re
from collections.abc import Mapping, Sequence

from harness.contracts.edits import BadEditError, apply_edit
from harness.contracts.envelopes.base import Edit
from harness.files import File
from harness.ledger.outputs import code_of
from harness.research.task.definition import Program, Task
from harness.research.task.evolve_blocks import fixed_lines, has_blocks

# Prompts show a file's path outside the tags that mark untrusted data, so a new path must be plain.
_PLAIN_PATH = re.compile(r"[\w.+@/-]+")


def apply_edits(task: Task, parent: Program, edits: Sequence[Edit]) -> Program:
    """Return the program that the edits make of `parent`, or raise `BadEditError` if they break a rule."""
    program = dict(parent)
    for edit in edits:
        path = apply_edit(program, edit, task.may_edit, [*task.public, *task.hidden])
        if path not in parent and not _PLAIN_PATH.fullmatch(path):
            raise BadEditError(
                f"{path!r} cannot be a new file: use letters, digits and . _ - + @ in its name"
            )
        if sum(len(file.content) for file in code_of(program).values()) > task.max_program_bytes:
            raise BadEditError(f"the program would be over the limit of {task.max_program_bytes:,} bytes")
    _check_evolve_blocks(parent, program)
    if program == parent:
        raise BadEditError("the edits change nothing")
    return program


def apply_changes(task: Task, parent: Program, changes: Mapping[str, File | None]) -> Program:
    """Like `apply_edits`, for the files that a role changed in its copy. With no change, it is `parent`."""
    edits = []
    for path, file in changes.items():
        if file == parent.get(path):
            continue
        if file is None or file.text is None:
            raise BadEditError(f"{path!r} was deleted or is no longer text; a proposal can only write text")
        edits.append(Edit(path=path, old="", new=file.text))
    return apply_edits(task, parent, edits) if edits else parent


def _check_evolve_blocks(parent: Program, program: Program) -> None:
    for path, before in parent.items():
        after = program[path]
        if after != before and has_blocks(before) and fixed_lines(after) != fixed_lines(before):
            raise BadEditError(f"{path} may change only between its EVOLVE-BLOCK markers")
