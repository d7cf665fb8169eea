"""Walking a folder of the user's, to find its files, its installed packages and what git ignores."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import ConfigError
from harness.workspace.git import ignored_by_gitignore_files, ignored_by_repository
from harness.workspace.size_limit import SizeLimit

MAX_DEPTH = 100
# A build folder with one of these is made again when it is missing, and breaks when it is moved.
_CACHE_MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt", "meson-private")
_VIRTUAL_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "bin")
_PACKAGE_FOLDERS = ("venv", "node_modules")
_ALWAYS_SKIPPED = ("__pycache__", ".DS_Store")
# The walk goes on to this many times the limit on files, so that a refusal can name the largest folders.
_OVERCOUNT_FACTOR = 3
_INSTALLED_FOLDERS = ("node_modules", "site-packages", "__pycache__")
# The parts of a `.git` that can make git run a command.
_WATCHED_IN_GIT = ("config", "hooks")


@dataclass
class FolderListing:
    """What a folder holds, by relative path, apart from git's own files. No content is read."""

    folder: Path
    files: dict[str, int] = field(default_factory=dict)
    """The size of each file that git does not ignore."""
    ignored: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each file or whole folder that git ignores, the size of each file in it."""
    packages: list[str] = field(default_factory=list)
    """Virtual environments, and any `node_modules` that git ignores."""
    caches: list[str] = field(default_factory=list)
    """Ignored folders that a tool makes again, which no copy gets."""
    repositories: list[str] = field(default_factory=list)
    """The folders that have a `.git`: submodules, nested clones, and "" for the top."""

    @property
    def ignored_files(self) -> dict[str, int]:
        """The size of each file that git ignores."""
        return {name: size for sizes in self.ignored.values() for name, size in sizes.items()}


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is one that tools leave behind, such as `.mypy_cache`."""
    return name in _ALWAYS_SKIPPED or (name.startswith(".") and name.endswith("_cache"))


def list_folder(
    folder: Path,
    limit: SizeLimit,
    left_out: Collection[Path] = (),
    follow_links: bool = False,
    ignored: Collection[str] | None = None,
) -> FolderListing:
    """List a folder, less the paths in `left_out`. `ignored`, if given, takes the place of git's rules.

    `limit` is not enforced here. But the walk ends early once it is far past that limit, and so does the
    walk of each ignored folder.
    """
    ignored_names = ignored_by_repository(folder) if ignored is None else set(ignored)
    walker = _FolderWalker(
        listing=FolderListing(folder),
        max_files=limit.files * _OVERCOUNT_FACTOR,
        left_out=set(left_out),
        follow_links=follow_links,
        asks_git=ignored is None,
        ignored_names=ignored_names or set(),
    )
    try:
        walker.visit("", _WalkState(sizes=walker.listing.files, has_ignore_rules=ignored_names is not None))
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    return walker.listing


def walk_paths(folder: Path) -> Iterator[Path]:
    """Yield the files and folders under `folder`, less installed packages and most of each `.git`.

    Unlike `list_folder`, it does not run git or fail on a folder that it cannot read.
    """
    for parent, folders, files in os.walk(folder):
        if os.path.basename(parent) == ".git":
            folders[:] = [name for name in folders if name in _WATCHED_IN_GIT]
            files = [name for name in files if name in _WATCHED_IN_GIT]
        folders[:] = [name for name in folders if name not in _INSTALLED_FOLDERS]
        for name in (*folders, *files):
            yield Path(parent, name)


@dataclass(frozen=True, kw_only=True)
class _WalkState:
    """What a folder's entries inherit from the folders above them."""

    sizes: dict[str, int]
    """Where their sizes go: the listing's `files`, or one entry of its `ignored`."""
    has_ignore_rules: bool
    """Whether git has already been asked what is ignored here."""
    is_ignored: bool = False
    ancestors: tuple[Path, ...] = ()
    """The real paths of the folders above, from the top down."""


@dataclass(kw_only=True)
class _FolderWalker:
    """Fills in a listing, one folder at a time."""

    listing: FolderListing
    max_files: int
    left_out: set[Path]
    follow_links: bool
    asks_git: bool
    ignored_names: set[str]

    def visit(self, prefix: str, state: _WalkState) -> None:
        """Add one folder's contents. `prefix` is its relative path with a final slash, or "" for the top."""
        folder = self.listing.folder / prefix
        real_folder = folder.resolve()
        if real_folder in state.ancestors:  # a link to a folder that holds it
            return
        if len(state.ancestors) > MAX_DEPTH:
            top = state.ancestors[0]
            raise ConfigError(f"{top}: its folders are nested over the limit of {MAX_DEPTH} deep")
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
        has_rules = state.has_ignore_rules
        if not state.is_ignored:
            has_rules = self._load_ignore_rules(prefix, entries, has_rules=has_rules)
        state = replace(state, has_ignore_rules=has_rules, ancestors=(*state.ancestors, real_folder))
        for basename, entry in sorted(entries.items()):
            if len(state.sizes) > self.max_files:
                return
            if not self._should_skip(entry, real_folder):
                self._add(entry, prefix + basename, state)

    def _should_skip(self, entry: os.DirEntry[str], real_folder: Path) -> bool:
        is_followed = self.follow_links and entry.is_symlink()
        path = Path(entry.path).resolve() if is_followed else real_folder / entry.name
        is_unwanted = is_litter(entry.name) if self.follow_links else entry.name in _ALWAYS_SKIPPED
        return entry.name == ".git" or is_unwanted or path in self.left_out

    def _add(self, entry: os.DirEntry[str], name: str, state: _WalkState) -> None:
        """Put one entry in the part of the listing where it belongs, and descend into an ordinary folder."""
        starts_ignored_part = not state.is_ignored and name in self.ignored_names
        if os.path.isdir(entry):
            is_ignored = starts_ignored_part or state.is_ignored
            if self._holds_packages(entry, is_ignored=is_ignored):
                self.listing.packages.append(name)
                return
            if is_ignored and _is_cache(entry):
                self.listing.caches.append(name)
                return
        if starts_ignored_part:
            state = replace(state, is_ignored=True, sizes=self.listing.ignored.setdefault(name, {}))
        if entry.is_dir(follow_symlinks=self.follow_links):
            if os.access(entry, os.R_OK | os.X_OK) or self.follow_links:
                self.visit(f"{name}/", state)
        elif os.path.isfile(entry) or (entry.is_symlink() and not self.follow_links):
            state.sizes[name] = entry.stat(follow_symlinks=self.follow_links).st_size

    def _holds_packages(self, folder: os.DirEntry[str], *, is_ignored: bool) -> bool:
        if _is_virtual_environment(folder):
            return True
        return is_ignored and folder.name in _PACKAGE_FOLDERS and not self.follow_links

    def _load_ignore_rules(self, prefix: str, basenames: Collection[str], *, has_rules: bool) -> bool:
        """Note what a repository or a `.gitignore` that starts in this folder ignores.

        Returns whether the folder's contents are now covered by some rules.
        """
        folder = self.listing.folder / prefix
        ignored_here = None
        if ".git" in basenames:
            self.listing.repositories.append(prefix.rstrip("/"))
            if prefix and self.asks_git:
                ignored_here = ignored_by_repository(folder)
                has_rules = False  # the outer rules stop at a nested repository
        if ignored_here is None and not has_rules and ".gitignore" in basenames and self.asks_git:
            ignored_here = ignored_by_gitignore_files(folder)
        if ignored_here is None:
            return has_rules
        self.ignored_names.update(prefix + name for name in ignored_here)
        return True


def _is_virtual_environment(folder: os.DirEntry[str]) -> bool:
    if folder.name == ".venv":
        return True
    return all(os.path.lexists(f"{folder.path}/{marker}") for marker in _VIRTUAL_ENVIRONMENT_MARKERS)


def _is_cache(folder: os.DirEntry[str]) -> bool:
    if is_litter(folder.name):
        return True
    return any(os.path.exists(f"{folder.path}/{marker}") for marker in _CACHE_MARKERS)
