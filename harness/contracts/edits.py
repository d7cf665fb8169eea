"""Applying a role's edits to files, and showing what changed."""

import codecs
import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from harness.contracts.envelopes.base import Edit
from harness.files import File

_MAX_PATH_BYTES = 250


class BadEditError(Exception):
    pass


def apply_edit(
    files: dict[str, File], edit: Edit, may_edit: Callable[[str], bool], others: Collection[str] = ()
) -> str:
    """Gives the path that it changed. `others` are files that exist beside `files`."""
    parsed = PurePosixPath(edit.path)
    path = str(parsed)
    parts = {part.lower() for part in parsed.parts}
    plain = path.isprintable() and len(path.encode()) <= _MAX_PATH_BYTES and not parsed.is_absolute()
    if not plain or not parts or parts & {"..", ".git"} or not may_edit(path):
        raise BadEditError(f"{edit.path!r} is not editable")
    if any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in (*files, *others)):
        raise BadEditError(f"{edit.path!r} would be both a file and a folder")
    before = files.get(path, File(b""))
    files[path] = _saved_like(before, _edited(before.text or "", edit))
    return path


def diff(before: Mapping[str, File], after: Mapping[str, File]) -> str:
    def lines(program: Mapping[str, File], path: str) -> list[str]:
        return (program[path].text or "").split("\n") if path in program else []

    return "\n".join(
        line
        for path in sorted({*before, *after})
        for line in difflib.unified_diff(lines(before, path), lines(after, path), path, path, lineterm="")
    )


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
    """Roles see plain line feeds. The file keeps its byte-order mark, and each old line its own end."""
    usual = "\r\n" if original.content.count(b"\r\n") * 2 > original.content.count(b"\n") else "\n"
    ends = defaultdict[str, list[str]](list)
    for line, end in re.findall(r"(?m)^(.*?)(\r?\n)", original.content.decode("utf-8-sig", "replace"))[::-1]:
        ends[line].append(end)
    *lines, last = text.split("\n")
    saved = "".join(line + (ends[line].pop() if ends.get(line) else usual) for line in lines) + last
    encoding = "utf-8-sig" if original.content.startswith(codecs.BOM_UTF8) else "utf-8"
    return File(saved.encode(encoding), original.executable)
