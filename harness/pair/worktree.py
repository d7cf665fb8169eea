"""The user's repository. It is only read, but for `apply`, and git is never asked to write."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from harness.adapters.clis.workplace import holds_keys
from harness.contracts.edits import diff
from harness.errors import ConfigError, FailClosedError
from harness.files import File
from harness.routing.table import RouteTable
from harness.text import one_line

MAX_FILES, MAX_BYTES, MAX_FILE_BYTES = 50_000, 500_000_000, 20_000_000
_PACKAGES = (".venv", "venv", "node_modules")

Files = Mapping[str, File]


@dataclass(frozen=True)
class Worktree:
    root: Path

    @classmethod
    def here(cls) -> Self:
        return cls(
            Path(os.fsdecode(cls(Path.cwd())._git("rev-parse", "--show-toplevel").rstrip(b"\n"))).resolve()
        )

    def read(self, table: RouteTable, ledger: Path) -> dict[str, File]:
        """Tracked and new files as they stand, without links, very large files, or any that holds a key."""
        files, room = dict[str, File](), MAX_BYTES
        try:
            for name in self.listed():
                path = self.root / name
                if path.resolve() != path or not path.is_file() or holds_keys(path.name):
                    continue
                if path.is_relative_to(ledger) or (size := path.stat().st_size) > MAX_FILE_BYTES:
                    continue
                if (room := room - size) < 0 or len(files) >= MAX_FILES:
                    raise ConfigError(
                        f"{self.root}: over the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes"
                    )
                if not table.key_in(content := path.read_bytes()):
                    files[name] = File(content, os.access(path, os.X_OK))
        except OSError as error:
            raise ConfigError(f"{error.filename}: {error.strerror}") from error
        return files

    def listed(self) -> list[str]:
        return self._names("ls-files", "--cached", "--others", "--exclude-standard")

    def changes(self, files: Files, base: str | None) -> tuple[list[str], str, list[str]]:
        """The names and the diff of what differs from HEAD, or from where this branch left `base`.

        Last come the names that the diff says nothing of.
        """
        if base:
            start = self._git("merge-base", "--end-of-options", base, "HEAD").decode().strip()
        else:
            head = self._git("rev-parse", "--quiet", "--verify", "HEAD", check=False)
            start = (head or self._git("hash-object", "-t", "tree", os.devnull)).decode().strip()
        plain = ("diff-index", "--no-ext-diff", "--no-textconv", start)
        touched = self._names(*plain, "--name-only")
        left_out = [
            n
            for n in touched
            if holds_keys(PurePosixPath(n).name) or (n not in files and (self.root / n).is_file())
        ]
        patch = self._git(*plain, "--patch", "--", ".", *(f":(exclude,literal){name}" for name in left_out))
        # A file that was only touched has no line here, and one that git takes as binary has no count.
        added = {
            name: count
            for count, _, name in (line.split("\t", 2) for line in self._names(*plain, "--numstat"))
        }
        others = self._names("ls-files", "--others", "--exclude-standard")
        new = {name: files[name] for name in others if name in files}
        unseen = [name for name, count in added.items() if count == "-" or name in left_out]
        unseen += [name for name in others if name not in new or new[name].text is None]
        return [*added, *new], patch.decode(errors="replace") + diff({}, new), unseen

    def may_create(self, name: str) -> bool:
        """Not litter, and not where there is something that the copy lacks, such as a submodule."""
        path, parts = self.root / name, PurePosixPath(name).parts
        litter = any(part == "__pycache__" or (part.endswith("_cache") and part[0] == ".") for part in parts)
        nested = any(os.path.lexists(self.root.joinpath(*parts[:n], ".git")) for n in range(1, len(parts)))
        if litter or nested or holds_keys(path.name) or path.resolve() != path:
            return False
        return not self._git("check-ignore", "--", f"./{name}", check=False)

    def packages(self) -> dict[str, Path]:
        """Installed dependencies, which git ignores and which a copy needs in order to run."""
        ignored = self._names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        return {
            name.rstrip("/"): self.root / name for name in ignored if PurePosixPath(name).name in _PACKAGES
        }

    def apply(self, ours: Sequence[Files], after: Files) -> list[str]:
        """Nothing is written unless each file to replace is as one of `ours` has it."""
        changed = sorted({name for before in ours for name in changed_names(before, after)})
        try:
            due = [name for name in changed if self._content(name) != _content_of(after, name)]
            if clashes := [
                name for name in due if self._content(name) not in [_content_of(b, name) for b in ours]
            ]:
                raise FailClosedError(
                    "nothing was written, as these have changed since the work began: "
                    + one_line(", ".join(clashes))
                )
            for name in sorted(due, key=lambda name: name in after):  # deletions first, to make room
                self._write(self.root / name, after.get(name))
        except OSError as error:
            raise FailClosedError(
                f"{error.filename}: {error.strerror}; mend that, and apply it again"
            ) from error
        return due

    def _content(self, name: str) -> bytes | Path | None:
        """A path stands for something that is no plain file."""
        if (path := self.root / name).resolve() != path or (path.exists() and not path.is_file()):
            return path
        return path.read_bytes() if path.exists() else None

    def _write(self, path: Path, file: File | None) -> None:
        if file is None:
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)  # those left empty
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{path.name}.harness-new")
        try:
            fresh.write_bytes(file.content)
            made = fresh.stat().st_mode | 0o111 * (file.executable or file.content.startswith(b"#!"))
            fresh.chmod(path.stat().st_mode if path.exists() else made)
            fresh.replace(path)
        finally:
            fresh.unlink(missing_ok=True)

    def _names(self, command: str, *arguments: str) -> list[str]:
        return [os.fsdecode(name) for name in self._git(command, "-z", *arguments).split(b"\0") if name]

    def _git(self, *arguments: str, check: bool = True) -> bytes:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", *arguments],
                cwd=self.root,
                capture_output=True,
                stdin=subprocess.DEVNULL,
            )
        except OSError as error:
            raise ConfigError(f"git cannot be run in {self.root}: {error.strerror}") from error
        if check and done.returncode:
            said = one_line(done.stderr.decode(errors="replace")) or "it found nothing"
            raise ConfigError(f"git {arguments[0]}, in {self.root}: {said}")
        return done.stdout


def changed_names(before: Files, after: Files) -> list[str]:
    return sorted(name for name in {*before, *after} if _content_of(before, name) != _content_of(after, name))


def _content_of(files: Files, name: str) -> bytes | None:
    return files[name].content if name in files else None
