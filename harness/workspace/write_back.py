"""Writing changed files into a folder of the user's, without overwriting any edit of theirs."""

import os
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import FailClosedError
from harness.events.stream import warn
from harness.files import File, Files, changed_names, content_of, write_files
from harness.text import one_line
from harness.workspace.changes import FileChanges

_EXECUTE_BITS = 0o111


def write_back(folder: Path, known_states: Sequence[Files], target: Files) -> list[str]:
    """Bring `folder` from one of `known_states` to `target`, and return the names that this changed.

    If a file to replace is in none of those states, the user has edited it, and nothing at all is written.
    """
    try:
        pending = _pending_changes(folder, known_states, target)
        deletions = [name for name in pending if name not in target]
        writes = [name for name in pending if name in target]
        for name in deletions:  # first, to make room
            _delete(folder, name)
        for name in writes:
            _replace(folder / name, target[name])
    except OSError as error:
        raise FailClosedError(f"{error.filename}: {error.strerror}; mend that, and apply it again") from error
    return pending


def write_agents_changes(
    folder: Path, before: Files, changes: FileChanges, *, ledger_folder: Path, withheld: Collection[str] = ()
) -> list[str]:
    """Write into `folder` what an agent did to a copy of its files, and return the names that this changed.

    What cannot be written, and the files in `withheld`, are set aside in the ledger's folder.
    """
    # A file that is new in the copy may have the name of one that was hidden from the agent.
    blocked: FileChanges = {
        name: file
        for name, file in changes.items()
        if name in withheld or (name not in before and _is_taken(folder / name))
    }
    after = {name: file for name, file in {**before, **changes}.items() if file and name not in blocked}
    try:
        written = write_back(folder, [before], after)
    except FailClosedError as error:
        rescue_folder = set_aside(changes, ledger_folder)
        raise FailClosedError(f"{error}. The agent's files are in {rescue_folder}") from error
    if blocked:
        rescue_folder = set_aside(blocked, ledger_folder)
        warn(
            "not written over files that the agent could not see, or as new secret files",
            detail=f"its own are in {rescue_folder}",
        )
    return written


def set_aside(changes: FileChanges, ledger_folder: Path) -> Path:
    """Keep the files that an agent wrote in a new folder of the ledger's, and return that folder."""
    folder = ledger_folder / "runs" / f"not-written-{secrets.token_hex(4)}"
    write_files(folder, {name: file for name, file in changes.items() if file})
    return folder


def _is_taken(path: Path) -> bool:
    """Whether a new file here would replace a file or a link, or would lie behind a link."""
    return path.resolve() != path or path.is_file()


def _pending_changes(folder: Path, known_states: Sequence[Files], target: Files) -> list[str]:
    """The changed files that are not yet as `target` has them. Raises if the user has edited any of those."""
    changed = sorted({name for state in known_states for name in changed_names(state, target)})
    to_delete = {folder / name for name in changed if name not in target}
    on_disk = {name: _content_on_disk(folder / name, to_delete) for name in changed}
    pending = [name for name in changed if on_disk[name] != content_of(target, name)]
    conflicts = [
        name for name in pending if all(on_disk[name] != content_of(state, name) for state in known_states)
    ]
    if conflicts:
        names = one_line(", ".join(conflicts))
        raise FailClosedError(
            f"nothing was written, as these have changed since the work began: {names}. "
            "Set your changes aside, as with git stash, to make room"
        )
    return pending


def _content_on_disk(path: Path, to_delete: set[Path]) -> bytes | Path | None:
    """A file's content or a link's target, or None if the place is free.

    For anything else, or anything behind a link, it returns the path itself, which equals no content.
    """
    if path.parent.resolve() != path.parent:
        return path
    if path.is_symlink():
        return os.fsencode(os.readlink(path))
    if not path.exists():
        return None
    if path.is_file():
        return path.read_bytes()
    files_inside = {entry for entry in path.rglob("*") if entry.is_symlink() or not entry.is_dir()}
    if files_inside and files_inside <= to_delete:
        return None  # a folder that makes way for a file
    return path


def _delete(folder: Path, name: str) -> None:
    """Delete a file, and the folders that this leaves empty."""
    (folder / name).unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _replace(path: Path, file: File) -> None:
    """Put a file in place in one step, so that no reader sees half of it. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.harness-new")
    try:
        if file.is_link:
            staged.symlink_to(os.fsdecode(file.content))
        else:
            staged.write_bytes(file.content)
            mode = staged.stat().st_mode
            if path.exists():
                mode = path.stat().st_mode
            elif file.executable or file.content.startswith(b"#!"):
                mode |= _EXECUTE_BITS
            staged.chmod(mode)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
