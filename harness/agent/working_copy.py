"""The copy that one call's tools act on.

Its changes are held in memory, where a resume rebuilds them from the journal. The files are written to disk
only when a tool first needs them there. Commands are not trusted, so no link is followed out of the copy.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.adapters.agent_options import AgentOptions
from harness.aio import uninterrupted
from harness.contracts.edits import apply_edit, diff
from harness.contracts.envelopes.base import Edit
from harness.errors import MalformedError
from harness.files import File, write_files
from harness.sandbox.execution import Finished
from harness.sandbox.scratch import remove, scratch_folder
from harness.workspace.changes import FileChanges, IgnoredChanges
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.listing import is_litter

# Models write for bash.
_SHELL = shutil.which("bash", path=os.defpath) or "sh"
_BEFORE_FOLDER = "before"


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    """How a command ended, and what it did to the copy."""

    finished: Finished
    changes: FileChanges
    """What it changed, of the files that may be changed."""
    put_back: list[str]
    """The other files that it changed, which are now as they were."""
    not_taken: IgnoredChanges


class WorkingCopy:
    """A `Copy`, with the changes that a role has made to it."""

    def __init__(self, copy: Copy, options: AgentOptions, host: SandboxHost, cleanup: AsyncExitStack) -> None:
        self._original = copy
        self._options = options
        self._host = host
        self._cleanup = cleanup
        self._scratch: Path | None = None
        self._on_disk: Copy | None = None
        """The copy as it was when it was written to disk. None if it is not there."""
        self._laid_out_at_ns = 0
        self._has_before = False
        self.changes: FileChanges = {}

    def as_it_stands(self) -> Copy:
        files = {name: file for name, file in {**self._original.files, **self.changes}.items() if file}
        return replace(self._original, files=files)

    def diff(self) -> str:
        before = {name: self._original.files[name] for name in self.changes if name in self._original.files}
        return diff(before, {name: file for name, file in self.changes.items() if file})

    def take(self, changes: FileChanges) -> None:
        """Add changes to those in memory."""
        for name, file in changes.items():
            if file == self._original.files.get(name):
                self.changes.pop(name, None)
            else:
                self.changes[name] = file

    def edit(self, edit: Edit) -> str:
        """Apply an edit, and return the file's path. Raises `BadEditError`."""
        path = os.path.normpath(edit.path)
        current = self._file(path)
        files = {path: current} if current else {}
        others = () if current else self.as_it_stands().files
        path = apply_edit(files, edit, self._may_edit, others)
        self.take({path: files[path]})
        self._write(path)
        return path

    def text_in_memory(self, name: str) -> str | None:
        """The text of the file with just this name, unless the copy is on disk, where commands act on it."""
        file = None if self._on_disk else self._file(name)
        return file.text if file and not file.is_link else None

    async def locate(self, path: str) -> Path | None:
        """Where a path that a role names really is. None if that is outside what the role may read."""
        scratch = await self._lay_out()
        folder = self._original.folder_in(scratch)
        roots = {"$TMPDIR": self._original.home_in(scratch)}
        if self._options.history:
            roots["$HARNESS_HISTORY"] = self._options.history.resolve()
        if self._options.before:
            roots["$HARNESS_BEFORE"] = self._options.before.folder_in(scratch / _BEFORE_FOLDER)
        await self._prepare_folders_named_in(path, scratch)
        first, _, rest = path.partition("/")
        place = roots[first] / rest if first in roots else folder / path
        return _real_path_within(place, [folder, *roots.values()])

    async def run(self, command: str) -> CommandResult:
        """Run a shell command in the sandbox.

        Raises `UnavailableError` if there is no sandbox, and `MalformedError` if it spoils the copy.
        """
        sandbox = await self._host.working_sandbox()
        scratch = await self._lay_out()
        history = self._options.history
        variables = {"HARNESS_HISTORY": str(history)} if history else {}
        if before := self._options.before:
            folder = self._original.folder_in(scratch)
            variables |= self._original.environment_beside(folder, before.folder_in(scratch / _BEFORE_FOLDER))
        await self._prepare_folders_named_in(command, scratch)
        async with self._options.command_slot():
            finished = await self._original.run(
                scratch,
                [_SHELL, "-c", f"exec 2>&1; {command}"],
                self._options.command_limits,
                sandbox,
                variables=variables,
                reads=[history] if history else [],
                writes=[scratch / _BEFORE_FOLDER] if self._has_before else [],
            )
            try:
                found, not_taken = await asyncio.to_thread(self._read_changes, scratch)
            except MalformedError:
                self._on_disk = None
                raise
        changes = {name: file for name, file in found.items() if self._may_change(name)}
        self.take(changes)
        put_back = sorted(found.keys() - changes.keys())
        for name in put_back:
            self._write(name)
        return CommandResult(finished=finished, changes=changes, put_back=put_back, not_taken=not_taken)

    async def _prepare_folders_named_in(self, text: str, scratch: Path) -> None:
        """Fill the history and the older version only when a role names them, since many calls never do."""
        options = self._options
        if options.update_history and ("HARNESS_HISTORY" in text or str(options.history) in text):
            await options.update_history()
        place = scratch / _BEFORE_FOLDER
        if options.before and not self._has_before and ("HARNESS_BEFORE" in text or str(place) in text):
            await uninterrupted(asyncio.to_thread(options.before.lay_out, options.before.folder_in(place)))
            self._has_before = True

    def _file(self, name: str) -> File | None:
        return self.changes[name] if name in self.changes else self._original.files.get(name)

    def _may_change(self, name: str) -> bool:
        if name in self._original.files:
            return self._original.may_change(name)
        return self._original.may_create(name) and not any(map(is_litter, name.split("/")))

    def _may_edit(self, name: str) -> bool:
        file = self._file(name)
        return self._may_change(name) and (file is None or file.text is not None)

    def _read_changes(self, scratch: Path) -> tuple[FileChanges, IgnoredChanges]:
        """Read how the files on disk differ from those in memory."""
        assert self._on_disk
        folder = self._original.folder_in(scratch)
        if Path(os.path.realpath(folder)) != folder or not folder.is_dir():
            raise MalformedError("it removed or replaced its own folder")
        since_start, not_taken = self._on_disk.changes_in(folder, laid_out_at_ns=self._laid_out_at_ns)
        on_disk = {name: self._on_disk.files.get(name) for name in self.changes} | since_start
        changes = {name: file for name, file in on_disk.items() if file != self._file(name)}
        return changes, not_taken

    async def _lay_out(self) -> Path:
        if self._scratch is None:
            self._scratch = await self._cleanup.enter_async_context(scratch_folder())
        if self._on_disk is None:
            self._on_disk = replace(self.as_it_stands(), may_create=self._may_change)
            await uninterrupted(asyncio.to_thread(self._write_all, self._on_disk, self._scratch))
        return self._scratch

    def _write_all(self, copy: Copy, scratch: Path) -> None:
        remove(scratch / "files")
        copy.lay_out(copy.folder_in(scratch))
        stamp = scratch / "laid-out"
        stamp.touch()
        self._laid_out_at_ns = stamp.stat().st_ctime_ns

    def _write(self, name: str) -> None:
        """Make a file on disk as it is in memory. If a command has blocked its path, start afresh."""
        if not (self._on_disk and self._scratch):
            return
        folder = self._original.folder_in(self._scratch)
        path = folder / name
        file = self._file(name)
        try:
            if Path(os.path.realpath(path.parent)) != path.parent:
                raise NotADirectoryError(path.parent)
            old_time = path.lstat().st_mtime if os.path.lexists(path) else 0
            path.unlink(missing_ok=True)
            if file:
                write_files(folder, {name: file})
                # Python takes its cached bytecode for a file of the same size from the same second.
                if not file.is_link and int(path.stat().st_mtime) <= int(old_time):
                    os.utime(path, (old_time + 1, old_time + 1))
        except OSError:
            self._on_disk = None


def _real_path_within(path: Path, folders: list[Path]) -> Path | None:
    """Follow a path's links, but not those of `folders`, which a command may have replaced."""
    real = Path(os.path.realpath(path))
    return real if any(map(real.is_relative_to, folders)) else None


@asynccontextmanager
async def open_working_copy(
    copy: Copy, options: AgentOptions, host: SandboxHost
) -> AsyncIterator[WorkingCopy]:
    """Give a working copy, and afterwards remove whatever it wrote to disk."""
    async with AsyncExitStack() as cleanup:
        yield WorkingCopy(copy, options, host, cleanup)
