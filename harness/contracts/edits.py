"""Applying a role's edits to files, and showing what changed."""

import codecs
import difflib
import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from harness.contracts.envelopes.base import Edit
from harness.files import File
from harness.text import clean_text

_MAX_PATH_BYTES = 250
_FORBIDDEN_PATH_PARTS = {"..", ".git"}
_LINE_AND_ENDING = re.compile(r"(?m)^(.*?)(\r?\n)")


class BadEditError(Exception):
    """An edit cannot be applied. The message is shown to the role that made it."""


def apply_edit(
    files: dict[str, File], edit: Edit, may_edit: Callable[[str], bool], others: Collection[str] = ()
) -> str:
    """Apply one edit to `files` in place, and return the path that it changed.

    `others` are the paths of files that exist beside `files`, which a new file must not collide with.
    """
    parsed = PurePosixPath(edit.path)
    path = str(parsed)
    if not _is_safe_path(parsed) or not may_edit(path):
        raise BadEditError(f"{edit.path!r} is not editable")
    if path not in files and any(
        path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in (*files, *others)
    ):
        raise BadEditError(f"{edit.path!r} would be both a file and a folder")
    original = files.get(path, File(b""))
    new_text = _edit_text(original.text or "", edit)
    files[path] = _encode_like(original, new_text)
    return path


def diff(before: Mapping[str, File], after: Mapping[str, File]) -> str:
    """Return a unified diff of two sets of files."""
    lines: list[str] = []
    for path in sorted({*before, *after}):
        if before.get(path) == after.get(path):
            continue
        old_lines = _lines_of(before, path)
        new_lines = _lines_of(after, path)
        lines.extend(difflib.unified_diff(old_lines, new_lines, fromfile=path, tofile=path, lineterm=""))
    return "\n".join(lines)


def _lines_of(files: Mapping[str, File], path: str) -> list[str]:
    if path not in files:
        return []
    return (files[path].text or "").split("\n")


def _is_safe_path(path: PurePosixPath) -> bool:
    """Whether a path has a plain name, and lies inside the folder but outside git's own files."""
    text = str(path)
    if not text.isprintable() or len(text.encode()) > _MAX_PATH_BYTES or path.is_absolute():
        return False
    parts = {part.lower() for part in path.parts}
    return bool(parts) and parts.isdisjoint(_FORBIDDEN_PATH_PARTS)


def _edit_text(text: str, edit: Edit) -> str:
    old = edit.old.replace("\r\n", "\n")
    new = edit.new.replace("\r\n", "\n")
    if "\0" in new:
        raise BadEditError(f"the new text for {edit.path} has a NUL character")
    if not old:
        return new
    if old not in text:
        raise BadEditError(f"this old text occurs nowhere in {edit.path}: {old}")
    if text.find(old) != text.rfind(old):  # unlike `count`, this sees matches that overlap
        raise BadEditError(f"this old text occurs more than once in {edit.path}: {old}")
    return text.replace(old, new)


def _encode_like(original: File, text: str) -> File:
    """Encode edited text with the original's byte-order mark and line endings.

    Roles see plain line feeds. A line that was there before gets its own ending back, and a new line gets
    the ending that most of the file has.
    """
    is_mostly_crlf = original.content.count(b"\r\n") * 2 > original.content.count(b"\n")
    usual_ending = "\r\n" if is_mostly_crlf else "\n"
    old_endings = _endings_by_line(original)
    *lines, last_line = text.split("\n")
    pieces = []
    for line in lines:
        endings = old_endings.get(line)
        ending = endings.popleft() if endings else usual_ending
        pieces.append(line + ending)
    pieces.append(last_line)
    encoding = "utf-8-sig" if original.content.startswith(codecs.BOM_UTF8) else "utf-8"
    return File("".join(pieces).encode(encoding), executable=original.executable)


def _endings_by_line(file: File) -> dict[str, deque[str]]:
    """For each distinct line of a file, the ending that it has each time that it occurs."""
    text = clean_text(file.content.removeprefix(codecs.BOM_UTF8))
    endings: dict[str, deque[str]] = defaultdict(deque)
    for line, ending in _LINE_AND_ENDING.findall(text):
        endings[line].append(ending)
    return endings
