"""Running a step on a program, in a tree that holds the user's files already.

Whatever a run writes is gone before the next, but for the products of a build. `workspace.build_products`
says what those are. The products of the user's own program are laid under each candidate, whose changed files
are newer, so that it builds incrementally. A candidate's own products are laid only under that candidate.
"""

import asyncio
import os
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.aio import uninterrupted
from harness.files import Files
from harness.research.task.file import Step
from harness.sandbox.execution import DiskUsage, Finished, ProgramWatcher, timed
from harness.sandbox.monitor import disk_usage
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.scratch import empty_folders, remove
from harness.workspace.build_products import (
    BUILD_IS_OVER,
    BuildWatcher,
    Products,
    find_products,
    has_stale_object,
    records_dependencies,
)
from harness.workspace.copy import run_in_copy
from harness.workspace.toolchain import Toolchain
from harness.workspace.tree import Entries, Entry
from harness.workspace.tree_pool import Build, PooledTree, ProgramKey, TreePool

_ORIGINAL: ProgramKey = frozenset()
_KEPT_BUILDS = 4
_NEGLIGIBLE_BUILD_SHARE = 0.002
_COMPILED_ALONE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".java", ".py")
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')
_ORDINARY_EXIT = re.compile(r"exited with code \d\d?|exited with code 101")


@dataclass(frozen=True, kw_only=True)
class StepAccess:
    """What a step gets besides its copy of the files."""

    variables: Mapping[str, str] = field(default_factory=dict)
    reads: Sequence[Path] = ()
    writes: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class StepJob:
    """One step, for one program."""

    step: Step
    sandbox: Sandbox
    access: StepAccess
    changes: Files = field(default_factory=dict)
    """The files in which the program differs from the user's own."""
    bytecode: Files = field(default_factory=dict)
    """That of the changed files."""
    is_timed: bool = False

    @cached_property
    def key(self) -> ProgramKey:
        return frozenset(self.changes.items())


@dataclass(frozen=True, kw_only=True)
class StepRun:
    """How a step's command ended."""

    finished: Finished
    program_was_read: bool
    started_at_ns: int
    laid_over: Entries


class StepTrees:
    """Runs one kind of step, in the trees of one pool."""

    def __init__(self, pool: TreePool) -> None:
        self.pool = pool
        self._can_stop_early = True
        self._original_compiles_nothing = False

    async def run(self, job: StepJob) -> StepRun:
        """Run a step once, with no product of any build."""
        async with self.pool.borrow() as pooled:
            return await self._run(pooled, job, self._changed_entries(job))

    async def run_incrementally(self, job: StepJob) -> StepRun:
        """Run a step once, on top of the original's build if this tree has that."""
        async with self.pool.borrow() as pooled:
            run, products = await self._build(pooled, job)
            if products and job.key == _ORIGINAL and _has_ended_cleanly(run.finished):
                await self._keep(pooled, job, run, products)
            return run

    async def run_built(self, job: StepJob) -> StepRun:
        """Run a step on a program that is built already, so that the build is no part of its seconds.

        A program's first run counts if it compiles nothing. Otherwise it serves only to build, is stopped
        once the compilers are done, and is followed by another.
        """
        async with self.pool.borrow() as pooled:
            if self._original_compiles_nothing and _are_all_python(job.changes):
                return await self._run(pooled, job, self._changed_entries(job), sweep="in_background")
            if job.key not in pooled.builds and (first_run := await self._warm_up(pooled, job)):
                return first_run
            if build := pooled.builds.pop(job.key, None):
                pooled.builds[job.key] = build
            return await self._run(pooled, job, build.entries if build else self._changed_entries(job))

    async def _warm_up(self, pooled: PooledTree, job: StepJob) -> StepRun | None:
        """Run a program for the first time in this tree, and keep its build. Return the run if it counts."""
        run, products = await self._build(pooled, job, may_stop=self._can_stop_early)
        fault = run.finished.fault
        if fault and fault != BUILD_IS_OVER:
            return run
        if not products:
            if fault:  # it compiles into a temporary folder, as a JIT does, so no run can be spared that
                self._can_stop_early = False
            elif job.key == _ORIGINAL:
                self._original_compiles_nothing = True
            return None if fault else run
        if job.key != _ORIGINAL and _ORIGINAL not in pooled.builds:  # as after a resume
            await self._warm_up(pooled, replace(job, changes={}, bytecode={}))
            pooled.builds.setdefault(_ORIGINAL, Build({}, pooled.tree.root / "no-build"))
            return await self._warm_up(pooled, job)
        await self._keep(pooled, job, run, products)
        build_seconds = (products.ended_at_ns - run.started_at_ns) / 10**9
        return None if fault or build_seconds > run.finished.seconds * _NEGLIGIBLE_BUILD_SHARE else run

    async def _build(
        self, pooled: PooledTree, job: StepJob, *, may_stop: bool = False
    ) -> tuple[StepRun, Products | None]:
        """Run a step on top of the original's build, unless a stale product might then pass for new."""
        original = pooled.builds[_ORIGINAL].entries if _ORIGINAL in pooled.builds else None

        async def attempt(under: Entries) -> tuple[StepRun, Products | None]:
            over = {**under, **self._changed_entries(job)}
            run = await self._run(pooled, job, over, BuildWatcher() if may_stop else None, sweep="into_trash")
            known = None if job.key == _ORIGINAL else original or ()
            return run, await uninterrupted(
                asyncio.to_thread(find_products, pooled.tree.written(), original=known)
            )

        if not original or not (records_dependencies(original) or self._are_compiled_alone(job.changes)):
            return await attempt({})
        run, products = await attempt(original)
        if products:
            is_stale = await asyncio.to_thread(has_stale_object, original, job.changes, products)
        else:  # the command may build only what is missing
            is_stale = not (run.finished.fault or _are_all_python(job.changes))
        if not is_stale:
            return run, products
        await empty_folders(job.access.writes)
        return await attempt({})

    def _are_compiled_alone(self, changes: Files) -> bool:
        """Whether these are sources that no other file includes, so that any Makefile sees them change."""
        included = self._included_names | _names_included_by(changes)
        return all(
            name.endswith(_COMPILED_ALONE) and os.fsencode(os.path.basename(name)) not in included
            for name in changes
        )

    @cached_property
    def _included_names(self) -> set[bytes]:
        return _names_included_by({**self.pool.copy.older, **self.pool.copy.files})

    async def _keep(self, pooled: PooledTree, job: StepJob, run: StepRun, products: Products) -> None:
        def keep() -> None:
            folder = pooled.tree.root / "builds" / secrets.token_hex(8)
            pooled.builds[job.key] = Build({**run.laid_over, **products.move_to(folder)}, folder)
            for key in [key for key in pooled.builds if key != _ORIGINAL][:-_KEPT_BUILDS]:
                remove(pooled.builds.pop(key).folder)

        if job.key not in pooled.builds:
            await uninterrupted(asyncio.to_thread(keep))

    def _changed_entries(self, job: StepJob) -> Entries:
        now = time.time_ns()
        files = {**job.bytecode, **job.changes}
        return {self.pool.name_of(name): Entry(file, now) for name, file in files.items()}

    async def _run(
        self,
        pooled: PooledTree,
        job: StepJob,
        over: Entries,
        watch_programs: ProgramWatcher | None = None,
        *,
        sweep: Literal["at_once", "into_trash", "in_background"] = "at_once",
    ) -> StepRun:
        tree, copy, access = pooled.tree, self.pool.copy, job.access

        def lay() -> DiskUsage:
            tree.lay(over)
            in_tree, outside = tree.usage, disk_usage(access.writes)
            return DiskUsage(in_tree.bytes + outside.bytes, in_tree.entries + outside.entries)

        def clean_up() -> bool:
            folder = copy.folder_in(tree.root)
            was_read = any(may_have_been_read(folder / name) for name in (*job.changes, *copy.files))
            if sweep == "in_background":
                pooled.sweep_in_background()
                return was_read
            tree.sweep()
            if sweep == "at_once":
                tree.empty_trash()
            return was_read

        execution = copy.execution_in(
            tree.root,
            command_of(job.step, copy.toolchain),
            job.step.limits,
            variables=access.variables,
            reads=access.reads,
            writes=access.writes,
        )
        usage = await uninterrupted(asyncio.to_thread(lay))
        execution = replace(execution, initial_usage=usage, watch_programs=watch_programs)
        started_at_ns = time.time_ns()
        finished = await run_in_copy(timed(execution) if job.is_timed else execution, job.sandbox)
        was_read = await uninterrupted(asyncio.to_thread(clean_up))
        return StepRun(
            finished=finished, program_was_read=was_read, started_at_ns=started_at_ns, laid_over=over
        )


def command_of(step: Step, toolchain: Toolchain) -> list[str]:
    """A step's command, with the task's own interpreter in place of a leading `python`."""
    program, *arguments = step.command
    return [toolchain.python if program == "python" else program, *arguments]


def _has_ended_cleanly(finished: Finished) -> bool:
    """Whether a command was not killed, which could leave a product half written. Some tests may fail."""
    return not finished.fault or bool(_ORDINARY_EXIT.fullmatch(finished.fault))


def _are_all_python(files: Files) -> bool:
    return all(name.endswith(".py") for name in files)


def _names_included_by(files: Files) -> set[bytes]:
    return {name for file in files.values() for name in _INCLUDE.findall(file.content)}


def may_have_been_read(path: Path) -> bool:
    """Whether a file may have been opened since it was written.

    Linux notes a file's first reading in its access time, unless the disk is mounted with noatime.
    """
    try:
        status = path.lstat()
        if not hasattr(os, "ST_NOATIME") or os.statvfs(path.parent).f_flag & os.ST_NOATIME:
            return True
    except OSError:
        return True
    return status.st_atime_ns > status.st_mtime_ns
