"""The folder that an agent works in, what it may see of it, and what it changed."""

import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.adapters.base import Copy, NotTaken, Query
from harness.errors import ConfigError, MalformedError, UnavailableError
from harness.files import File, write_files
from harness.process.sandbox import Sandbox, choose_sandbox
from harness.process.scratch import entries_under, scratch_root
from harness.process.survey import paths_in
from harness.process.visibility import installed_software, leaving_out
from harness.text import printable

_KEY_FILES = (".env", ".envrc", ".netrc", ".npmrc", ".pypirc")
_TEMPLATES = (".example", ".sample", ".template")
_MAX_CHANGED_BYTES = 20_000_000


@dataclass
class Host:
    """This machine, as agents may use it."""

    private: Sequence[Path]
    """The ledger, and the task's own folder."""
    sandbox: Sandbox | None = None
    """None until one is needed."""

    @cached_property
    def software(self) -> list[Path]:
        return self.without_private(installed_software(sys.executable))

    def without_private(self, paths: Sequence[Path]) -> list[Path]:
        return list(leaving_out([*self.private, scratch_root()], paths))

    async def working_sandbox(self) -> Sandbox:
        try:
            self.sandbox = self.sandbox or await choose_sandbox(self.software)
        except ConfigError as error:  # links with no tools can still answer
            raise UnavailableError(str(error)) from error
        return self.sandbox


@dataclass(frozen=True)
class Workplace:
    folder: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    masked: Sequence[Path] = ()
    environment: dict[str, str] = field(default_factory=dict)


def prepare(query: Query, scratch: Path, host: Host, settings: Sequence[str]) -> Workplace:
    """`settings` are names in the folder that the CLI must not find."""
    workspace = None if query.mode == "web" else query.workspace
    folder = workspace if isinstance(workspace, Path) else scratch / "work"
    tools, masked, environment = [], [], {}
    if isinstance(workspace, Path):
        masked = [*_private_in(folder, host), *(folder / name for name in settings)]
        masked = [real for real in {p.resolve() for p in masked} if folder in real.parents and real.exists()]
        masked = [path for path in masked if not any(other in path.parents for other in masked)]
    else:
        folder.mkdir()
    if isinstance(workspace, Copy):
        lay_out(folder, _without(settings, workspace.files), workspace.links)
        tools, environment = list(workspace.readable), dict(workspace.environment)
    if query.mode != "write":
        return Workplace(folder, [*tools, folder], [], masked, environment)
    # A hook there would run outside the sandbox.
    history = [path for path in paths_in(folder) if path.name == ".git" and not path.is_symlink()]
    return Workplace(folder, [*tools, *history], [folder], masked, environment)


def lay_out(folder: Path, files: Mapping[str, File], links: Mapping[str, Path]) -> None:
    write_files(folder, files)
    for name, target in links.items():
        with suppress(OSError):  # an edit may have put something else there
            (folder / name).symlink_to(target)


def holds_keys(name: str) -> bool:
    return name in _KEY_FILES or (name.startswith(".env.") and not name.endswith(_TEMPLATES))


def changes_in(folder: Path, copy: Copy, settings: Sequence[str]) -> tuple[dict[str, File | None], NotTaken]:
    """New files count only as text that may be edited."""
    changes: dict[str, File | None] = dict.fromkeys(_without(settings, copy.files))
    not_taken: NotTaken = {}
    room = _MAX_CHANGED_BYTES + sum(len(file.content) for file in copy.files.values())
    try:
        for entry in entries_under([folder]):
            name = Path(entry.path).relative_to(folder).as_posix()
            if entry.is_dir(follow_symlinks=False) or name in copy.links:
                continue
            if (before := copy.files.get(name)) is None and not copy.may_create(name):
                continue
            changes.pop(name, None)
            if not entry.is_file(follow_symlinks=False):
                not_taken[printable(name)] = "link" if entry.is_symlink() else "binary"
                continue
            if (room := room - entry.stat().st_size) < 0:
                raise MalformedError(f"it wrote more than the limit of {_MAX_CHANGED_BYTES:,} bytes")
            file = File(Path(entry.path).read_bytes())
            if before is None and file.text is None:
                not_taken[printable(name)] = "binary"
            elif before is None or file.content != before.content:
                changes[name] = file
            if before and before.executable != bool(entry.stat().st_mode & stat.S_IXUSR):
                not_taken[printable(name)] = "mode"
    except OSError as error:
        raise MalformedError(f"it left its folder unreadable: {error.strerror}") from error
    return changes, not_taken


def _without(settings: Sequence[str], files: Mapping[str, File]) -> dict[str, File]:
    return {path: file for path, file in files.items() if set(path.split("/")).isdisjoint(settings)}


def _private_in(folder: Path, host: Host) -> Iterator[Path]:
    yield from (*host.private, scratch_root())
    if (home := Path.home().resolve()).is_relative_to(folder):
        yield from home.glob(".*")  # logins, and shell profiles with keys in them
    yield from (path for path in paths_in(folder) if holds_keys(path.name) and path.is_file())
