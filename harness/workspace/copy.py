"""A throwaway copy of some files: writing it to disk, running a command in it, and reading what changed."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from harness.files import File, Files, write_files
from harness.sandbox.execution import Execution, Finished, Limits, OutputWatcher
from harness.sandbox.sandbox import Sandbox
from harness.workspace.build_products import COMPILED_MAGIC
from harness.workspace.changes import ChangeReader, FileChanges, IgnoredChanges
from harness.workspace.toolchain import Toolchain
from harness.workspace.tree import BACKDATED_NS, OLDER_THAN_ANY_SOURCE_NS

T = TypeVar("T")


@dataclass(frozen=True)
class Copy:
    """Files, and the toolchain to use on them. `lay_out` writes them once, and a `TreePool` reuses them."""

    files: Files
    toolchain: Toolchain
    may_create: Callable[[str], bool] = lambda _: False
    """Whether a new file that an agent leaves at this path counts as a change."""
    older: Files = field(default_factory=dict)
    """More files, which are given an old date so that a build tool takes none of them to be up to date."""
    may_change: Callable[[str], bool] = lambda _: True
    """Whether an agent may change or delete this one of `files`."""

    def dated_files(self) -> dict[str, tuple[File, int]]:
        """All that belongs on disk, by path from the top of the copy, each with its mtime in nanoseconds.

        Where paths clash, as after an edit, `files` win over `older`, and those over the toolchain's links.
        """
        now = time.time_ns()
        links = self.toolchain.links
        return _without_clashes(
            {name: (file, now) for name, file in self.files.items()},
            {name: (file, _old_date_of(file)) for name, file in self.older.items()},
            {name: (File(os.fsencode(target), is_link=True), BACKDATED_NS) for name, target in links.items()},
        )

    def lay_out(self, folder: Path) -> None:
        """Write the files and the toolchain's links into `folder`."""
        folder.mkdir(parents=True, exist_ok=True)
        dated_files = self.dated_files()
        write_files(folder, {name: file for name, (file, _) in dated_files.items()})
        for name, (_, mtime_ns) in dated_files.items():
            os.utime(folder / name, ns=(mtime_ns, mtime_ns), follow_symlinks=False)

    def environment(self, folder: Path) -> dict[str, str]:
        """The variables for a command in this copy, once it is written to `folder`."""
        environment = dict(self.toolchain.environment)
        python_path = [os.path.normpath(folder / root) for root in self.toolchain.import_roots]
        if environment.get("PYTHONPATH"):
            python_path.append(environment["PYTHONPATH"])
        if python_path:
            environment["PYTHONPATH"] = os.pathsep.join(python_path)
        return environment

    def environment_beside(self, folder: Path, before: Path) -> dict[str, str]:
        """The further variables for a command that also has an older version of the files, in `before`.

        The import roots come first as relative paths, so that Python run from there takes the old code.
        """
        variables = {"HARNESS_BEFORE": str(before)}
        if self.toolchain.import_roots:
            python_path = [*self.toolchain.import_roots, self.environment(folder)["PYTHONPATH"]]
            variables["PYTHONPATH"] = os.pathsep.join(python_path)
        return variables

    def folder_in(self, scratch: Path) -> Path:
        """The folder in which `run` expects the files, given the same scratch folder."""
        return scratch / "files" / self.toolchain.position

    def home_in(self, scratch: Path) -> Path:
        """A command's `$HOME` and `$TMPDIR`, given the same scratch folder."""
        return scratch / "home"

    async def run(
        self,
        scratch: Path,
        command: Sequence[str],
        limits: Limits,
        sandbox: Sandbox,
        *,
        variables: Mapping[str, str] | None = None,
        reads: Sequence[Path] = (),
        writes: Sequence[Path] = (),
        watch: OutputWatcher | None = None,
    ) -> Finished:
        """Run a command with no network among the files, once they are laid out under `scratch`.

        `reads` and `writes` are further paths that it may use. Paths in its output are made relative.
        """
        self.home_in(scratch).mkdir(parents=True, exist_ok=True)
        execution = self.execution_in(
            scratch, command, limits, variables=variables, reads=reads, writes=writes
        )
        return await run_in_copy(replace(execution, watch=watch), sandbox)

    def execution_in(
        self,
        scratch: Path,
        command: Sequence[str],
        limits: Limits,
        *,
        variables: Mapping[str, str] | None = None,
        reads: Sequence[Path] = (),
        writes: Sequence[Path] = (),
    ) -> Execution:
        """What the sandbox needs to know to run a command among the files under `scratch`."""
        folder = self.folder_in(scratch)
        home = self.home_in(scratch)
        environment = self.environment(folder)
        environment["HOME"] = str(home)
        environment.update(variables or {})
        environment["TMPDIR"] = str(home)  # last, since the sandbox relies on it
        return Execution(
            command=command,
            folder=folder,
            environment=environment,
            readable=[*self.toolchain.readable, *reads],
            writable=[scratch / "files", home, *writes],
            limits=limits,
            masked=self.toolchain.masked,
            devices=self.toolchain.devices,
        )

    def changes_in(
        self, folder: Path, only_text: bool = True, laid_out_at_ns: int = 0
    ) -> tuple[FileChanges, IgnoredChanges]:
        """Read what an agent did to this copy in `folder`: the changes to apply, and those to ignore.

        A file that nothing has touched since `laid_out_at_ns`, by the disk's clock, is not read.
        """
        reader = ChangeReader(
            self.files,
            may_create=self.may_create,
            skipped=self.toolchain.links,
            only_text=only_text,
            laid_out_at_ns=laid_out_at_ns,
        )
        return reader.read(folder)


async def run_in_copy(execution: Execution, sandbox: Sandbox) -> Finished:
    """Run a command, and make the paths in its output relative to its folder."""
    result = await sandbox.run(execution)
    prefix = f"{execution.folder}/"
    return replace(result, stdout=result.stdout.replace(prefix, ""), stderr=result.stderr.replace(prefix, ""))


def _old_date_of(file: File) -> int:
    """An object from the user's own build is older still, or make would take it as current."""
    return OLDER_THAN_ANY_SOURCE_NS if file.content.startswith(COMPILED_MAGIC) else BACKDATED_NS


def _without_clashes(*layers: Mapping[str, T]) -> dict[str, T]:
    """Merge layers of files, leaving out each path that is at, above or below an earlier one."""
    merged: dict[str, T] = {}
    folders: set[str] = set()
    for layer in layers:
        for name, value in layer.items():
            parents = list(accumulate(name.split("/")[:-1], lambda parent, part: f"{parent}/{part}"))
            if name not in merged and name not in folders and merged.keys().isdisjoint(parents):
                merged[name] = value
                folders.update(parents)
    return merged
