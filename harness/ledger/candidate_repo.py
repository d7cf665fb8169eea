"""The bare git repository that stores each candidate's files as a commit."""

import asyncio
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha1
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from harness.errors import ConfigError, LedgerError
from harness.files import File, Files
from harness.ledger.outputs import STORED_OUTPUT
from harness.text import clean_text

_FILE_MODE = "100644"
_EXECUTABLE_MODE = "100755"
_LINK_MODE = "120000"


class _TreeEntry(NamedTuple):
    mode: str
    object_id: bytes
    path: str

    def is_as_in(self, files: Files) -> bool:
        file = files.get(self.path)
        if file is None or _mode_of(file) != self.mode:
            return False
        return sha1(b"blob %d\0%s" % (len(file.content), file.content)).hexdigest().encode() == self.object_id


class CandidateRepo:
    """Stores and reads sets of files as commits.

    Only git's plumbing is used, so no ignore file, attribute or hook can change what is stored.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        """Create the repository, unless it exists."""
        if not (self.folder / "objects").is_dir():
            self._git("init", "--quiet", "--bare", "--template=")

    async def commit(
        self, name: str, parent: str | None, files: Mapping[str, File], message: str, whole: bool = False
    ) -> str:
        """Commit `files` on top of `parent` as the branch `name`, and return the commit's id.

        With `whole`, the parent's other files are dropped. Its output always is.
        """
        # This is the input format of git fast-import.
        commands = [
            f"commit refs/heads/{name}\nmark :1\ncommitter harness <> {time.time():.0f} +0000\n".encode(),
            _data_command(message.encode()),
        ]
        if parent:
            commands.append(f"from {parent}\n".encode())
        commands.append(b"deleteall\n" if whole else f"D {STORED_OUTPUT}\n".encode())
        commands.extend(_file_command(path, file) for path, file in files.items())
        commands.append(b"\nget-mark :1\n")

        # A branch is moved in one atomic step, so a lock on it can only have been left by a reboot.
        (self.folder / f"refs/heads/{name}.lock").unlink(missing_ok=True)
        stdin = b"".join(commands)
        output = await asyncio.to_thread(self._git, "fast-import", "--quiet", "--force", stdin=stdin)
        return output.decode().strip()

    def read(
        self, commit: str, wanted: Callable[[str], bool] = lambda _: True, like: Files | None = None
    ) -> dict[str, File]:
        """Read those files of a commit whose paths `wanted` accepts.

        Any that is as it is in `like` is taken from there, which saves time and memory on a large tree.
        """
        entries = [entry for entry in self._list_tree(commit) if wanted(entry.path)]
        files = {entry.path: like[entry.path] for entry in entries if like and entry.is_as_in(like)}
        files |= self._read_files([entry for entry in entries if entry.path not in files])
        return {entry.path: files[entry.path] for entry in entries}

    def changed(self, before: str, after: str) -> list[str]:
        """List the paths of the files that differ between two commits."""
        paths = self._git("diff-tree", "-r", "-z", "--name-only", before, after)
        return [os.fsdecode(path) for path in paths.split(b"\0") if path]

    def diff(self, before: str, after: str) -> str:
        """Return the unified diff between two commits, apart from their outputs."""
        paths = ("--", f":(exclude){STORED_OUTPUT}")
        return clean_text(self._git("diff", "--no-ext-diff", "--no-color", before, after, *paths))

    def _read_files(self, entries: Sequence[_TreeEntry]) -> dict[str, File]:
        object_ids = b"".join(entry.object_id + b"\n" for entry in entries)
        output = BytesIO(self._git("cat-file", "--batch", stdin=object_ids))
        files = {}
        for entry in entries:
            _object_id, _type, size = output.readline().split()
            content = output.read(int(size))
            output.readline()  # git ends each object with a line break
            files[entry.path] = File(
                content, executable=entry.mode == _EXECUTABLE_MODE, is_link=entry.mode == _LINK_MODE
            )
        return files

    def _list_tree(self, commit: str) -> list[_TreeEntry]:
        entries = []
        for line in self._git("ls-tree", "-rz", commit).split(b"\0"):
            if line:
                header, path = line.split(b"\t", 1)
                mode, _type, object_id = header.split()
                entries.append(_TreeEntry(mode.decode(), object_id, os.fsdecode(path)))
        return entries

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        git = shutil.which("git")
        if git is None:
            raise ConfigError("git is not installed, and candidates are stored with it: install git")
        process = subprocess.run(
            [git, "-c", "core.fsync=committed", *arguments],
            input=stdin,
            capture_output=True,
            env={"GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"},
            start_new_session=True,  # a Ctrl-C at the terminal is for us to handle
        )
        if process.returncode:
            raise LedgerError(f"git {arguments[0]} failed: {clean_text(process.stderr).strip()}")
        return process.stdout


def _file_command(path: str, file: File) -> bytes:
    # Every byte is written as an octal escape, so that any file name is safe.
    quoted_path = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'M {_mode_of(file)} inline "{quoted_path}"\n'.encode() + _data_command(file.content)


def _mode_of(file: File) -> str:
    if file.is_link:
        return _LINK_MODE
    return _EXECUTABLE_MODE if file.executable else _FILE_MODE


def _data_command(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
