"""Writing changed files into a folder of the user's, with no edit of theirs overwritten."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import FailClosedError
from harness.files import File, Files, changed_names, content_of
from harness.text import one_line


def write_back(folder: Path, known: Sequence[Files], after: Files) -> list[str]:
    """Bring `folder` from one of the `known` states to `after`, and give the names that were written.

    Nothing is written if a file to replace is in none of those states.
    """
    changed = sorted({name for before in known for name in changed_names(before, after)})
    try:
        deleted = {folder / name for name in changed if name not in after}
        found = {name: _content(folder / name, deleted) for name in changed}
        due = [name for name in changed if found[name] != content_of(after, name)]
        if clashes := [name for name in due if all(found[name] != content_of(b, name) for b in known)]:
            raise FailClosedError(
                "nothing was written, as these have changed since the work began: "
                + one_line(", ".join(clashes))
            )
        for name in sorted(due, key=lambda name: name in after):  # deletions first, to make room
            if name in after:
                _replace(folder / name, after[name])
            else:
                _delete(folder, name)
    except OSError as error:
        raise FailClosedError(f"{error.filename}: {error.strerror}; mend that, and apply it again") from error
    return due


def is_taken(path: Path) -> bool:
    """Whether a new file here would replace a file or a link, or would lie behind a link."""
    return path.resolve() != path or path.is_file()


def _content(path: Path, deleted: set[Path]) -> bytes | Path | None:
    """A path stands for something that is neither a plain file nor a link, or that lies behind a link."""
    if path.parent.resolve() != path.parent:
        return path
    if path.is_symlink():
        return os.fsencode(os.readlink(path))
    if not path.exists():
        return None
    if path.is_file():
        return path.read_bytes()
    inside = {each for each in path.rglob("*") if each.is_symlink() or not each.is_dir()}
    return None if inside and inside <= deleted else path  # a folder that makes way for a file


def _delete(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:  # those left empty
            (folder / parent).rmdir()


def _replace(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(f".{path.name}.harness-new")
    try:
        if file.is_link:
            fresh.symlink_to(os.fsdecode(file.content))
        else:
            fresh.write_bytes(file.content)
            is_program = file.executable or file.content.startswith(b"#!")
            new_mode = fresh.stat().st_mode | (0o111 if is_program else 0)
            fresh.chmod(path.stat().st_mode if path.exists() else new_mode)
        fresh.replace(path)
    finally:
        fresh.unlink(missing_ok=True)
