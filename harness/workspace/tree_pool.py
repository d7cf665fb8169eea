"""The trees in which one kind of command runs. Each serves one command at a time, and keeps its path."""

import asyncio
import itertools
import os
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock

from harness.aio import uninterrupted
from harness.files import File
from harness.sandbox.scratch import LastingScratch, entries_under, remove
from harness.workspace.copy import Copy
from harness.workspace.tree import OLDER_THAN_ANY_SOURCE_NS, Entries, Entry, Tree

_MAX_BUILD_FOLDER_BYTES = 1_000_000_000
_MAX_BUILD_FOLDER_FILES = 20_000
# A folder that has one of these builds from the user's own sources, by their absolute paths.
_BOUND_TO_ITS_PATH = ("CMakeCache.txt", "meson-private")
_SWEEPERS = ThreadPoolExecutor(thread_name_prefix="sweep")

ProgramKey = frozenset[tuple[str, File]]
"""The files in which a program differs from the user's own."""


@dataclass(frozen=True)
class Build:
    """What to lay over a tree to have one program in it, built."""

    entries: Entries
    folder: Path
    """Where its own products are kept."""


@dataclass
class PooledTree:
    """A tree, with the builds that were made in it. They may name its path, so they suit no other."""

    tree: Tree
    builds: dict[ProgramKey, Build] = field(default_factory=dict)
    """The one that was used last comes last."""
    sweeping: Future[None] | None = None
    """A sweep that went on after the tree was given back."""

    def sweep_in_background(self) -> None:
        """Begin the sweep, for a borrower that needs nothing from it. The next borrower waits for it."""

        def sweep() -> None:
            self.tree.sweep()
            self.tree.empty_trash()

        self.sweeping = _SWEEPERS.submit(sweep)


class TreePool:
    """Lends out trees of one `Copy`, and makes another when all are in use. Any thread may borrow one."""

    def __init__(self, copy: Copy, build_folders: Mapping[str, Path] | None = None) -> None:
        """`build_folders` are folders of the user's, by their name in the copy. Each tree copies them."""
        self.copy = copy
        self._build_folders = build_folders or {}
        self._prefix = f"{copy.folder_in(Path())}/"
        self._lock = Lock()
        self._scratch: LastingScratch | None = None
        self._idle: list[PooledTree] = []
        self._numbers = itertools.count()

    def name_of(self, path: str) -> str:
        """The name in a tree for a path from the top of the copy."""
        return os.path.normpath(self._prefix + path)

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[PooledTree]:
        """Lend a tree. The borrower sweeps it after each command. If that raises, the tree is thrown away."""
        pooled = await self._take_swept() or await asyncio.to_thread(self._create)
        try:
            yield pooled
        except BaseException:
            await uninterrupted(asyncio.to_thread(remove, pooled.tree.root))
            raise
        with self._lock:
            if self._scratch and pooled.tree.root.parent == self._scratch.folder:
                self._idle.append(pooled)

    def close(self) -> None:
        """Remove every tree."""
        with self._lock:
            sweeps = [pooled.sweeping for pooled in self._idle if pooled.sweeping]
            scratch, self._scratch, self._idle = self._scratch, None, []
        wait(sweeps)
        if scratch:
            scratch.close()

    async def _take_swept(self) -> PooledTree | None:
        """Take an idle tree once its sweep has ended. One whose sweep failed is thrown away."""
        while (pooled := self._take_idle()) and pooled.sweeping:
            try:
                await uninterrupted(asyncio.wrap_future(pooled.sweeping))
                pooled.sweeping = None
                break
            except OSError:
                await uninterrupted(asyncio.to_thread(remove, pooled.tree.root))
        return pooled

    def _take_idle(self) -> PooledTree | None:
        with self._lock:
            self._idle.sort(key=lambda pooled: bool(pooled.builds))
            return self._idle.pop() if self._idle else None

    def _create(self) -> PooledTree:
        with self._lock:
            if not (self._scratch and self._scratch.folder.is_dir()):  # a cleaner of /tmp may have been there
                self._scratch = LastingScratch()
            root = self._scratch.folder / str(next(self._numbers))
            root.mkdir()
            return PooledTree(Tree(root, self._base))

    @cached_property
    def _base(self) -> Entries:
        copy = self.copy
        entries: dict[str, Entry] = {}
        for name, folder in self._build_folders.items():
            entries |= _entries_of_build_folder(self.name_of(name), folder, set(copy.toolchain.masked))
        entries |= {self.name_of(name): Entry(*dated) for name, dated in copy.dated_files().items()}
        return entries | {self.name_of("."): Entry(None), str(copy.home_in(Path())): Entry(None)}


def _entries_of_build_folder(name: str, folder: Path, masked: set[Path]) -> Entries:
    """The files of a build folder, dated so that whatever comes from the project's sources is built again.

    There are none for a folder that is too large to copy, or of no use at another path.
    """
    entries: dict[str, Entry] = {}
    total_bytes = 0
    try:
        for found in entries_under([folder]):
            path = Path(found.path)
            total_bytes += found.stat(follow_symlinks=False).st_size
            is_too_large = total_bytes > _MAX_BUILD_FOLDER_BYTES or len(entries) > _MAX_BUILD_FOLDER_FILES
            if is_too_large or found.name in _BOUND_TO_ITS_PATH:
                return {}
            source: File | Path | None = None
            if not masked.isdisjoint((path, *path.parents)) or path.suffix == ".d":  # which names old paths
                continue
            if found.is_symlink():
                source = File(os.fsencode(os.readlink(path)), is_link=True)
            elif found.is_file():
                source = path
            entries[name + found.path.removeprefix(str(folder))] = Entry(source, OLDER_THAN_ANY_SOURCE_NS)
    except OSError:
        return {}
    return {name: Entry(None), **entries}
