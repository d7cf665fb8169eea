"""Applying an engineer's edits to a program, and showing what changed."""

import codecs
import difflib
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from harness.contracts.envelopes import Edit
from harness.ledger.repository import File
from harness.research.blocks import fixed_part, has_blocks
from harness.research.task import MAX_PROGRAM_BYTES, Program, Task

_MAX_PATH_BYTES = 250


class BadEditError(Exception):
    pass


def apply_edits(task: Task, parent: Program, edits: Sequence[Edit]) -> Program:
    program = dict(parent)
    for edit in edits:
        path = _checked_path(task, edit.path, {*task.public, *task.hidden, *program})
        before = program.get(path, File(b""))
        program[path] = _saved_like(before, _edited(before.text or "", edit))
        if sum(len(file.content) for file in program.values()) > MAX_PROGRAM_BYTES:
            raise BadEditError(f"the program would be over the limit of {MAX_PROGRAM_BYTES:,} bytes")
    for path, before in parent.items():
        if program[path] != before and has_blocks(before) and fixed_part(program[path]) != fixed_part(before):
            raise BadEditError(f"{path} may change only between its EVOLVE-BLOCK markers")
    if program == parent:
        raise BadEditError("the edits change nothing")
    return program


def diff(before: Program, after: Program) -> str:
    def lines(program: Program, path: str) -> list[str]:
        return (program[path].text or "").split("\n") if path in program else []

    return "\n".join(
        line
        for path in sorted({*before, *after})
        for line in difflib.unified_diff(lines(before, path), lines(after, path), path, path, lineterm="")
    )


def _checked_path(task: Task, given: str, existing: Collection[str]) -> str:
    parsed = PurePosixPath(given)
    path, parts = str(parsed), {part.lower() for part in parsed.parts}
    plain = path.isprintable() and len(path.encode()) <= _MAX_PATH_BYTES and not parsed.is_absolute()
    if not plain or not parts or parts & {"..", ".git"} or not task.may_edit(path):
        raise BadEditError(f"{given!r} is not editable")
    if path not in existing and not re.fullmatch(
        r"[\w.+@/-]+", path
    ):  # a path is shown outside the data tags
        raise BadEditError(f"{given!r} cannot be a new file: use letters, digits and . _ - + @ in its name")
    if any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in existing):
        raise BadEditError(f"{given!r} would be both a file and a folder")
    return path


def _edited(text: str, edit: Edit) -> str:
    old, new = (part.replace("\r\n", "\n") for part in (edit.old, edit.new))
    if "\0" in new:
        raise BadEditError(f"the new text for {edit.path} has a NUL character")
    if not old:
        return new
    if old not in text or text.find(old) != text.rfind(old):
        times = "more than once" if old in text else "nowhere"
        raise BadEditError(f"this old text occurs {times} in {edit.path}: {old}")
    return text.replace(old, new)


def _saved_like(original: File, text: str) -> File:
    """Roles see plain line feeds; the file keeps its own line ends and byte-order mark."""
    crlf = original.content.count(b"\r\n") * 2 > original.content.count(b"\n")
    encoding = "utf-8-sig" if original.content.startswith(codecs.BOM_UTF8) else "utf-8"
    return File((text.replace("\n", "\r\n") if crlf else text).encode(encoding), original.executable)
