"""Applying a proposal's edits to a program, within the limits that the task sets."""

import re
from collections.abc import Sequence

from harness.contracts.edits import BadEditError, apply_edit
from harness.contracts.envelopes.base import Edit
from harness.research.task.definition import MAX_PROGRAM_BYTES, Program, Task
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
        if sum(len(file.content) for file in program.values()) > MAX_PROGRAM_BYTES:
            raise BadEditError(f"the program would be over the limit of {MAX_PROGRAM_BYTES:,} bytes")
    _check_evolve_blocks(parent, program)
    if program == parent:
        raise BadEditError("the edits change nothing")
    return program


def _check_evolve_blocks(parent: Program, program: Program) -> None:
    for path, before in parent.items():
        after = program[path]
        if after != before and has_blocks(before) and fixed_lines(after) != fixed_lines(before):
            raise BadEditError(f"{path} may change only between its EVOLVE-BLOCK markers")
