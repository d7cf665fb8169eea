"""Candidates as commits in a bare git repository."""

import asyncio
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from io import BytesIO
from pathlib import Path

from harness.errors import ConfigError, LedgerError
from harness.files import File


class CandidateRepo:
    """Written with plumbing alone, so no ignore file, attribute or hook can change what is stored."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        if not (self.folder / "objects").is_dir():
            self._git("init", "--quiet", "--bare", "--template=")

    async def commit(
        self, name: str, parent: str | None, files: Mapping[str, File], message: str, whole: bool = False
    ) -> str:
        """Lay `files` over `parent`, as the branch `name`. With `whole`, they are all that it holds."""
        stream = [
            f"commit refs/heads/{name}\nmark :1\ncommitter harness <> {time.time():.0f} +0000\n".encode(),
            _data(message.encode()),
            f"from {parent}\n".encode() if parent else b"",
            b"deleteall\n" if whole else b"",
        ]
        for path, file in files.items():
            mode = "120000" if file.is_link else "100755" if file.executable else "100644"
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            stream += [f'M {mode} inline "{quoted}"\n'.encode(), _data(file.content)]
        stream.append(b"\nget-mark :1\n")
        # A branch is moved in one atomic step, so a lock on it is one that a reboot left behind.
        (self.folder / f"refs/heads/{name}.lock").unlink(missing_ok=True)
        printed = await asyncio.to_thread(
            self._git, "fast-import", "--quiet", "--force", feed=b"".join(stream)
        )
        return printed.decode().strip()

    def read(self, commit: str, wanted: Callable[[str], bool] = lambda _: True) -> dict[str, File]:
        entries = [
            line.split(maxsplit=2) for line in self._git("ls-tree", "-rz", commit).split(b"\0") if line
        ]
        blobs = [(mode, *rest.split(b"\t", 1)) for mode, _, rest in entries]
        blobs = [blob for blob in blobs if wanted(os.fsdecode(blob[2]))]
        contents = BytesIO(self._git("cat-file", "--batch", feed=b"".join(b[1] + b"\n" for b in blobs)))
        files = {}
        for mode, _, path in blobs:
            size = int(contents.readline().split()[2])
            files[os.fsdecode(path)] = File(
                contents.read(size + 1)[:-1], mode == b"100755", mode == b"120000"
            )
        return files

    def changed(self, before: str, after: str) -> list[str]:
        """The names of the files that differ between two commits."""
        names = self._git("diff-tree", "-r", "-z", "--name-only", before, after)
        return [os.fsdecode(name) for name in names.split(b"\0") if name]

    def diff(self, before: str, after: str) -> str:
        return self._git("diff", "--no-ext-diff", "--no-color", before, after).decode(errors="replace")

    def _git(self, *arguments: str, feed: bytes = b"") -> bytes:
        git = shutil.which("git")
        if git is None:
            raise ConfigError("git is not installed, and candidates are stored with it: install git")
        done = subprocess.run(
            [git, "-c", "core.fsync=committed", *arguments],
            input=feed,
            capture_output=True,
            env={"GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"},
            start_new_session=True,  # a Ctrl-C at the terminal is for us to handle
        )
        if done.returncode:
            raise LedgerError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
