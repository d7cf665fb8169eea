"""A throwaway copy of some files: writing it to disk, running a command in it, and reading what changed."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from harness.files import Files, write_files
from harness.sandbox.execution import Execution, Finished, Limits, OutputWatcher
from harness.sandbox.sandbox import Sandbox
from harness.workspace.changes import ChangeReader, FileChanges, IgnoredChanges
from harness.workspace.toolchain import Toolchain

BACKDATED_TIME = 946_684_800  # the year 2000, since a zip file cannot hold a date before 1980


@dataclass(frozen=True)
class Copy:
    """The files and tools of a workspace. They are written to a new folder for each command or agent."""

    files: Files
    toolchain: Toolchain
    may_create: Callable[[str], bool] = lambda _: False
    """Whether a new file that an agent leaves at this path counts as a change."""
    older: Files = field(default_factory=dict)
    """More files, which are given an old date so that a build tool takes none of them to be up to date."""
    may_change: Callable[[str], bool] = lambda _: True
    """Whether an agent may change or delete this one of `files`."""

    def lay_out(self, folder: Path) -> None:
        """Write the files and the toolchain's links into `folder`."""
        folder.mkdir(parents=True, exist_ok=True)
        parent_folders = {str(parent) for name in self.files for parent in PurePosixPath(name).parents}

        def is_free(name: str) -> bool:
            """Whether `files` leaves room for this path. An edit may have put something else there."""
            if name in parent_folders:
                return False
            path = PurePosixPath(name)
            return not any(str(part) in self.files for part in (path, *path.parents))

        backdated = {name: file for name, file in self.older.items() if is_free(name)}
        write_files(folder, {**backdated, **self.files})
        for name in backdated:
            os.utime(folder / name, (BACKDATED_TIME, BACKDATED_TIME), follow_symlinks=False)
        for name, target in self.toolchain.links.items():
            if is_free(name):
                _make_link(Path(os.path.normpath(folder / name)), target)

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


def _make_link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(target)
