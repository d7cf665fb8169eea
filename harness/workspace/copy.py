"""A throwaway copy of some files: laying it out, running a command in it, and reading what changed."""

import asyncio
import os
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from harness.aio import uninterrupted
from harness.errors import MalformedError
from harness.files import File, Files, write_files
from harness.sandbox.child import Execution, Finished, Limits
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.scratch import entries_under
from harness.text import printable
from harness.workspace.toolchain import Toolchain

IgnoredChanges = dict[str, Literal["binary", "link", "mode"]]
"""By path, what an agent did to its copy that is no edit of text."""

_MAX_CHANGED_BYTES = 20_000_000
_MOST_NAMED = 100
_LONG_AGO = 946_684_800  # 2000, since a zip file cannot hold a date before 1980


def describe_not_taken(not_taken: IgnoredChanges) -> str:
    words = {"binary": "not text", "link": "a link", "mode": "its change of mode"}
    named = [f"{path} ({words[why]})" for path, why in not_taken.items()]
    more = len(named) - _MOST_NAMED
    return ", ".join(named[:_MOST_NAMED]) + (f", and {more:,} more" if more > 0 else "")


@dataclass(frozen=True)
class Copy:
    """Files to lay out afresh for a command or an agent, with the tools to run them."""

    files: Files
    toolchain: Toolchain
    may_create: Callable[[str], bool] = lambda _: False
    """Whether a new file that an agent leaves at this path counts as a change."""
    older: Files = field(default_factory=dict)
    """More files, dated long ago, so that a build tool takes none of them to be up to date."""

    def lay_out(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        folders = {str(parent) for name in self.files for parent in PurePosixPath(name).parents}

        def is_free(name: str) -> bool:
            """An edit may have put something else there."""
            path = PurePosixPath(name)
            return name not in folders and not any(str(part) in self.files for part in (path, *path.parents))

        older = {name: file for name, file in self.older.items() if is_free(name)}
        write_files(folder, {**older, **self.files})
        for name in older:
            os.utime(folder / name, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        for name in filter(is_free, self.toolchain.links):
            link = Path(os.path.normpath(folder / name))
            link.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                link.symlink_to(self.toolchain.links[name])

    def environment(self, folder: Path) -> dict[str, str]:
        """The variables for a command in this copy, once it is laid out in `folder`."""
        tools = self.toolchain
        roots = [os.path.normpath(folder / root) for root in tools.import_roots]
        path = os.pathsep.join(filter(None, [*roots, tools.environment.get("PYTHONPATH")]))
        return {**tools.environment, **({"PYTHONPATH": path} if path else {})}

    def folder_in(self, place: Path) -> Path:
        """Where `run` lays it out."""
        return place / "files" / self.toolchain.position

    async def run(
        self,
        place: Path,
        command: Sequence[str],
        limits: Limits,
        sandbox: Sandbox,
        *,
        variables: Mapping[str, str] | None = None,
        reads: Sequence[Path] = (),
        writes: Sequence[Path] = (),
        watch: Callable[[bytes], str | None] | None = None,
    ) -> Finished:
        """Lay it out in the scratch folder `place`, and run a command there with no network."""
        tools = self.toolchain
        folder = self.folder_in(place)
        home = place / "home"
        home.mkdir(parents=True)
        await uninterrupted(asyncio.to_thread(self.lay_out, folder))
        environment = {
            **self.environment(folder),
            "HOME": str(home),
            **(variables or {}),
            "TMPDIR": str(home),
        }
        done = await sandbox.run(
            Execution(
                command,
                folder,
                environment,
                readable=[*tools.readable, *reads],
                writable=[place / "files", home, *writes],
                limits=limits,
                masked=tools.masked,
                watch=watch,
                devices=tools.devices,
            )
        )
        stdout, stderr = (text.replace(f"{folder}/", "") for text in (done.stdout, done.stderr))
        return replace(done, stdout=stdout, stderr=stderr)

    def changes_in(
        self, folder: Path, only_text: bool = True
    ) -> tuple[dict[str, File | None], IgnoredChanges]:
        """What an agent did to this copy in `folder`: each changed file, or None for one that it deleted."""
        changes: dict[str, File | None] = dict.fromkeys(self.files)
        not_taken: IgnoredChanges = {}
        room = _MAX_CHANGED_BYTES + sum(len(file.content) for file in self.files.values())
        try:
            for entry in entries_under([folder]):
                name = Path(entry.path).relative_to(folder).as_posix()
                if entry.is_dir(follow_symlinks=False) or name in self.toolchain.links:
                    continue
                if (before := self.files.get(name)) is None and not self.may_create(name):
                    continue
                changes.pop(name, None)
                if entry.is_symlink() or (before and before.is_link):
                    target = os.fsencode(os.readlink(entry)) if entry.is_symlink() else None
                    if not (before and before.is_link and before.content == target):
                        not_taken[printable(name)] = "link"
                    continue
                if not entry.is_file():
                    not_taken[printable(name)] = "binary"
                    continue
                if (room := room - entry.stat().st_size) < 0:
                    raise MalformedError(f"it wrote more than the limit of {_MAX_CHANGED_BYTES:,} bytes")
                file = File(Path(entry.path).read_bytes(), bool(entry.stat().st_mode & stat.S_IXUSR))
                if before is None and only_text and file.text is None:
                    not_taken[printable(name)] = "binary"
                elif before is None or file.content != before.content:
                    changes[name] = file
                if before and before.executable != file.executable:
                    not_taken[printable(name)] = "mode"
        except OSError as error:
            raise MalformedError(f"it left its folder unreadable: {error.strerror}") from error
        return changes, not_taken
