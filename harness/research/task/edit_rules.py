"""What a proposal may do to a task's program."""

import re
from collections.abc import Sequence

from harness.contracts.edits import BadEditError, apply_edit
from harness.contracts.envelopes.base import Edit
from harness.research.task.evolve_blocks import fixed_part, has_blocks
from harness.research.task.model import MAX_PROGRAM_BYTES, Program, Task


def apply_edits(task: Task, parent: Program, edits: Sequence[Edit]) -> Program:
    program = dict(parent)
    for edit in edits:
        path = apply_edit(program, edit, task.may_edit, [*task.public, *task.hidden])
        if path not in parent and not re.fullmatch(r"[\w.+@/-]+", path):  # it is shown outside the data tags
            raise BadEditError(
                f"{path!r} cannot be a new file: use letters, digits and . _ - + @ in its name"
            )
        if sum(len(file.content) for file in program.values()) > MAX_PROGRAM_BYTES:
            raise BadEditError(f"the program would be over the limit of {MAX_PROGRAM_BYTES:,} bytes")
    for path, before in parent.items():
        if program[path] != before and has_blocks(before) and fixed_part(program[path]) != fixed_part(before):
            raise BadEditError(f"{path} may change only between its EVOLVE-BLOCK markers")
    if program == parent:
        raise BadEditError("the edits change nothing")
    return program
