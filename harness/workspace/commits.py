"""Making commits in a repository of the user's, and patches.

Only git's plumbing is used, with an index of our own. So the user's files and index are not read or written,
and none of their hooks, filters, merge drivers or signing programs is run.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from harness.errors import ConfigError
from harness.files import File, Files
from harness.text import one_line
from harness.workspace.changes import FileChanges
from harness.workspace.git import Git, in_empty_repository, is_in_repository

_FILE_MODE = "100644"
_EXECUTABLE_MODE = "100755"
_SETTINGS = {
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "i18n.commitEncoding": "UTF-8",
}
_FALLBACK_IDENTITY = {
    f"GIT_{who}_{part}": value
    for who in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "harness"), ("EMAIL", "harness@localhost"))
}
# With one of these, what git stores is not what is on disk, as in Git LFS or git-crypt.
_CONVERTING_ATTRIBUTES = ("filter", "working-tree-encoding")


class ConflictError(Exception):
    """A change cannot be made to a commit's version of a file. The message is the file's name."""


class TreeEntry(NamedTuple):
    """A file, link or submodule in a tree."""

    mode: str
    object_id: str


@dataclass(frozen=True)
class UserRepository:
    """The repository that holds a folder of the user's."""

    git: Git
    """Git at the top of the working tree."""
    prefix: str
    """The folder's path from there, with a final slash. Empty for the top."""

    @classmethod
    def holding(cls, folder: Path) -> Self:
        """Raises `ConfigError` if the folder is in no repository."""
        if not is_in_repository(folder):
            raise ConfigError(f"{folder} is in no git repository: use --patch FILE or --to DIR")
        top = Path(Git(folder).line("rev-parse", "--show-toplevel"))
        return cls(Git(top, settings=_SETTINGS), Git(folder).line("rev-parse", "--show-prefix"))

    @property
    def root(self) -> Path:
        return self.git.folder

    @cached_property
    def has_identity(self) -> bool:
        """Whether git knows whom to name in a commit."""
        return all(self.git.line("var", f"GIT_{who}_IDENT", check=False) for who in ("AUTHOR", "COMMITTER"))

    def find_commit(self, name: str) -> str:
        """The id of the commit that `name` stands for. Empty if there is none."""
        return self.git.line("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", check=False)

    def files_of(self, commit: str) -> "CommittedFiles":
        entries = {}
        for line in self.git.names("ls-tree", "-rz", commit):
            details, path = line.split("\t", 1)
            mode, _type, object_id = details.split()
            entries[path] = TreeEntry(mode, object_id)
        return CommittedFiles(self.git, self.prefix, commit, entries)

    def check_new_branch(self, name: str) -> None:
        """Raise `ConfigError` unless a new branch can have this name."""
        # Git expands a name such as `@{-1}`, which then differs.
        if not name or self.git.line("check-ref-format", "--branch", name, check=False) != name:
            raise ConfigError(f"{one_line(name)!r} is not a name that a branch can have")
        # A branch with no commit yet has no ref, but a working tree may be on it.
        is_checked_out = f"branch refs/heads/{name}" in self.git.line(
            "worktree", "list", "--porcelain"
        ).split("\n")
        if is_checked_out or self.git.line("show-ref", "--verify", f"refs/heads/{name}", check=False):
            raise ConfigError(f"the branch {name} exists, and nothing is overwritten: name a new one")

    def commit(self, tree: str, parent: str, message: str) -> str:
        """Make a commit that no ref leads to, and return its id."""
        git = self.git if self.has_identity else replace(self.git, variables=_FALLBACK_IDENTITY)
        return git.line("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=message.encode())

    def create_branch(self, name: str, commit: str) -> None:
        # The empty old value makes git refuse a branch that has appeared meanwhile.
        self.git.output("update-ref", "--no-deref", "-m", "harness export", f"refs/heads/{name}", commit, "")


@dataclass(frozen=True)
class CommittedFiles:
    """The files of one commit. Its methods take names from the folder at `prefix`."""

    git: Git
    prefix: str
    commit: str
    entries: Mapping[str, TreeEntry]
    """By path from the top."""

    def entry(self, name: str) -> TreeEntry | None:
        return self.entries.get(self.prefix + name)

    def has(self, name: str, file: File) -> bool:
        """Whether the commit has this file, whatever its line endings."""
        entry = self.entry(name)
        return entry is not None and _is_file(entry) and _with_lf(self._read(entry)) == _with_lf(file.content)

    def tree_with(self, changes: FileChanges, *, made_to: Files) -> str:
        """Store the commit's tree with `changes`, and return its id. Raises `ConflictError`.

        However the files `made_to` differ from the commit's, that difference stays out of the tree.
        """
        entries = {
            self.prefix + name: self._changed_entry(name, made_to.get(name), file)
            for name, file in sorted(changes.items())
        }
        return _write_tree(self.git, entries, base=self.commit)

    def _changed_entry(self, name: str, before: File | None, after: File | None) -> TreeEntry | None:
        self._check_is_plain(name)
        path = self.prefix + name
        entry = self.entry(name)
        if before is None and after:
            if entry or any(other.startswith(f"{path}/") for other in self.entries):
                raise ConflictError(one_line(name))
            # With its path, a new file gets the line endings that the repository asks for.
            return TreeEntry(_mode_of(after), _store(self.git, after.content, f"--path={path}"))
        if entry and before and after:
            merged = self._merge(name, self._read(entry), before.content, after.content)
            return TreeEntry(entry.mode, _store(self.git, merged))
        if after is None and (entry is None or (before and self.has(name, before))):
            return None
        raise ConflictError(one_line(name))

    def _check_is_plain(self, name: str) -> None:
        """Refuse a file that git would not store as it is on disk."""
        path = PurePosixPath(self.prefix + name)
        entry = self.entry(name)
        attributes = self.git.names("check-attr", "-z", *_CONVERTING_ATTRIBUTES, "--", f"./{path}")
        if (entry and not _is_file(entry)) or any(str(parent) in self.entries for parent in path.parents):
            reason = "is a link, or lies behind one or in a submodule"
        elif set(attributes[2::3]) - {"unspecified", "unset"}:
            reason = "has a filter or an encoding in .gitattributes"
        else:
            return
        raise ConfigError(
            f"no branch was made, as {one_line(name)} {reason}: use harness apply, and commit it"
        )

    def _merge(self, name: str, committed: bytes, before: bytes, after: bytes) -> bytes:
        """Make the change from `before` to `after` in `committed`, whose line endings are kept."""
        if b"\r\n" in before and b"\r\n" not in committed:
            before, after = _with_lf(before), _with_lf(after)
        elif b"\r\n" not in before and b"\r\n" in committed:
            before, after = _with_crlf(before), _with_crlf(after)
        if committed == before:
            return after
        with TemporaryDirectory() as folder:
            versions = {
                Path(folder, "committed"): committed,
                Path(folder, "before"): before,
                Path(folder, "after"): after,
            }
            for path, content in versions.items():
                path.write_bytes(content)
            try:
                return self.git.output("merge-file", "--stdout", "--quiet", *map(str, versions))
            except ConfigError as error:
                raise ConflictError(one_line(name)) from error

    def _read(self, entry: TreeEntry) -> bytes:
        return self.git.output("cat-file", "blob", entry.object_id)


def patch_between(before: Files, after: Files) -> bytes:
    """Return a patch in git's format, exact to the byte. A file that exists keeps its mode."""
    with TemporaryDirectory() as folder, in_empty_repository(Path(folder)) as git:
        modes = {name: _mode_of(file) for name, file in after.items()}
        modes |= {name: _EXECUTABLE_MODE if file.executable else _FILE_MODE for name, file in before.items()}
        trees = [
            _write_tree(
                git, {name: TreeEntry(modes[name], _store(git, file.content)) for name, file in files.items()}
            )
            for files in (before, after)
        ]
        return git.output("diff-tree", "--patch", "--binary", "--no-ext-diff", "--no-textconv", *trees)


def _write_tree(git: Git, entries: Mapping[str, TreeEntry | None], base: str | None = None) -> str:
    """Store the tree of the commit `base` with `entries` put in, or taken out where they are None."""
    with TemporaryDirectory() as folder:
        git = replace(git, variables={**git.variables, "GIT_INDEX_FILE": f"{folder}/index"})
        git.output("read-tree", base or "--empty")
        removed = TreeEntry("0", "0" * len(base or ""))
        lines = [f"{' '.join(entry or removed)}\t{path}\0" for path, entry in entries.items()]
        git.output("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)))
        return git.line("write-tree")


def _store(git: Git, content: bytes, conversion: str = "--no-filters") -> str:
    return git.line("hash-object", "-w", conversion, "--stdin", stdin=content)


def _mode_of(new_file: File) -> str:
    return _EXECUTABLE_MODE if new_file.executable or new_file.content.startswith(b"#!") else _FILE_MODE


def _is_file(entry: TreeEntry) -> bool:
    return entry.mode in (_FILE_MODE, _EXECUTABLE_MODE)


def _with_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _with_crlf(content: bytes) -> bytes:
    return _with_lf(content).replace(b"\n", b"\r\n")
