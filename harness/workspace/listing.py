"""Walking a folder of the user's, to find its files, its installed packages and what git ignores."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import ConfigError
from harness.workspace.git import ignored_by_own_rules, ignored_by_repository

MAX_DEPTH = 100
# A build folder of one of these kinds is made again when it is missing, and breaks when it is moved.
_SIGNS_OF_A_CACHE = ("CACHEDIR.TAG", "CMakeCache.txt", "meson-private")
_COUNTED_PAST_THE_LIMIT = 3  # times over, so that a refusal can name the largest folders
_NAMED_FOLDERS = 3
_NEVER_WANTED = ("__pycache__", ".DS_Store")


@dataclass(frozen=True)
class SizeLimit:
    """The most that a folder may hold."""

    files: int
    bytes: int
    advice: str

    def check(self, folder: Path, sizes: Mapping[str, int]) -> None:
        """Refuse these files if they are too many or too large, and name the largest folders."""
        too_many = len(sizes) > self.files
        if not too_many and sum(sizes.values()) <= self.bytes:
            return
        totals = Counter[str]()
        for name, size in sizes.items():
            top, slash, _ = name.partition("/")
            totals["." if too_many and not slash else top + slash] += 1 if too_many else size
        unit = "files" if too_many else "bytes"
        largest = ", ".join(f"{top} ({total:,} {unit})" for top, total in totals.most_common(_NAMED_FOLDERS))
        raise ConfigError(
            f"{folder}: over the limit of {self.files:,} files or {self.bytes:,} bytes. "
            f"The largest parts are {largest}. {self.advice}"
        )


@dataclass
class Listing:
    """What a folder holds, by path, apart from caches and git's own files."""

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
        return {name: size for part in self.ignored.values() for name, size in part.items()}


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is one that tools leave behind."""
    return name in _NEVER_WANTED or (name.startswith(".") and name.endswith("_cache"))


def list_folder(
    folder: Path,
    limit: SizeLimit,
    left_out: Collection[Path] = (),
    follow_links: bool = False,
    ignored: Collection[str] | None = None,
) -> Listing:
    """List a folder, less `left_out`. `ignored`, if given, takes the place of git's own rules.

    The walk ends early once it is far past `limit`, and so does that of each ignored folder.
    """
    walk = _Walk(Listing(folder), limit.files * _COUNTED_PAST_THE_LIMIT, set(left_out), follow_links)
    known = ignored_by_repository(folder) if ignored is None else set(ignored)
    walk.ignored_names |= known or set()
    walk.asks_git = ignored is None
    try:
        walk.visit("", [], walk.listing.files, has_rules=known is not None)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    return walk.listing


@dataclass
class _Walk:
    listing: Listing
    most_files: int
    left_out: set[Path]
    follow_links: bool
    asks_git: bool = True
    ignored_names: set[str] = field(default_factory=set)

    def visit(self, prefix: str, above: list[Path], sizes: dict[str, int], has_rules: bool) -> None:
        """Add the files under `prefix` to `sizes`. `above` are the real paths of the folders above it."""
        folder = self.listing.folder / prefix
        if (real := folder.resolve()) in above:  # a link to a folder that holds it
            return
        if len(above) > MAX_DEPTH:
            raise ConfigError(f"{above[0]}: its folders are nested over the limit of {MAX_DEPTH} deep")
        with os.scandir(folder) as found:
            entries = {entry.name: entry for entry in found}
        if sizes is self.listing.files:
            has_rules = self._learn_rules(prefix, entries, has_rules)
        for last, entry in sorted(entries.items()):
            if len(sizes) > self.most_files:
                return
            path = Path(entry.path).resolve() if self.follow_links and entry.is_symlink() else real / last
            is_skipped = is_litter(last) if self.follow_links else last in _NEVER_WANTED
            if last != ".git" and not is_skipped and path not in self.left_out:
                self._add(entry, prefix + last, [*above, real], sizes, has_rules)

    def _add(
        self, entry: os.DirEntry[str], name: str, above: list[Path], sizes: dict[str, int], has_rules: bool
    ) -> None:
        is_newly_ignored = sizes is self.listing.files and name in self.ignored_names
        if os.path.isdir(entry):
            is_ignored = is_newly_ignored or sizes is not self.listing.files
            is_venv = entry.name == ".venv" or all(
                os.path.lexists(f"{entry.path}/{s}") for s in ("pyvenv.cfg", "bin")
            )
            if is_venv or (is_ignored and entry.name in ("venv", "node_modules") and not self.follow_links):
                self.listing.packages.append(name)
                return
            signs = (os.path.exists(f"{entry.path}/{sign}") for sign in _SIGNS_OF_A_CACHE)
            if is_ignored and (is_litter(entry.name) or any(signs)):
                self.listing.caches.append(name)
                return
        if is_newly_ignored:
            sizes = self.listing.ignored.setdefault(name, {})
        if entry.is_dir(follow_symlinks=self.follow_links):
            if os.access(entry, os.R_OK | os.X_OK) or self.follow_links:
                self.visit(f"{name}/", above, sizes, has_rules)
        elif os.path.isfile(entry) or (entry.is_symlink() and not self.follow_links):
            sizes[name] = entry.stat(follow_symlinks=self.follow_links).st_size

    def _learn_rules(self, prefix: str, names: Collection[str], has_rules: bool) -> bool:
        """Note what a repository or a `.gitignore` that starts here ignores. Gives whether rules apply."""
        folder = self.listing.folder / prefix
        found = None
        if ".git" in names:
            self.listing.repositories.append(prefix.rstrip("/"))
            if prefix and self.asks_git:
                found = ignored_by_repository(folder)
                has_rules = False
        if found is None and not has_rules and ".gitignore" in names and self.asks_git:
            found = ignored_by_own_rules(folder)
        self.ignored_names |= {prefix + name for name in found or ()}
        return has_rules or found is not None
