"""Running a repository's own commands on a program: `[bench]`, `[test]`, and `[bench]` under a profiler."""

import asyncio
import re
import secrets
from dataclasses import replace

from harness.files import Files
from harness.research.evaluation.bench_output import read_bench
from harness.research.evaluation.measurement import Measurement
from harness.research.evaluation.profile import install_sampler, summarize_samples
from harness.research.evaluation.step_output import end_of_output, facts_of, require_success
from harness.research.evaluation.step_retry import StepFailedError, run_with_retries
from harness.research.evaluation.step_trees import StepAccess, StepJob, StepTrees, command_of
from harness.research.task.definition import Task
from harness.research.task.file import Step
from harness.research.task.toolchain import with_data_in_place
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.scratch import scratch_folder
from harness.workspace.bytecode import compile_bytecode
from harness.workspace.check_result import SuiteResult
from harness.workspace.copy import Copy
from harness.workspace.redaction import without_ignored_lines
from harness.workspace.runner_output import count_tests_run, read_results, read_tallies
from harness.workspace.toolchain import Toolchain
from harness.workspace.tree_pool import ProgramKey, TreePool

_PROFILE_SECONDS = 20
_KEPT_TEST_OUTPUT_CHARACTERS = 6000
_MAX_NAMED_FAILURES = 1000
_KEPT_BYTECODES = 16
_SELDOM_IMPORTED = re.compile(r"(^|/)(tests?|docs?|examples?)/")


class RepositorySteps:
    """Runs a task's `[bench]` and `[test]` on this machine. A program is given as its changed files."""

    def __init__(self, task: Task, toolchain: Toolchain, sandbox: Sandbox) -> None:
        self._task = task
        self._toolchain = with_data_in_place(task, toolchain)
        self._sandbox = sandbox
        self._trees: dict[str, StepTrees] = {}
        """Each step has its own, since tests build other things and read other files."""
        self._original_bytecode: Files | None = None
        self._bytecodes: dict[ProgramKey, Files] = {}

    async def bench(self, changes: Files, seed: int) -> Measurement:
        bench = self._task.settings.bench
        assert bench
        trees = await self._trees_for("bench")
        job = await self._job(bench, changes, StepAccess(variables={"HARNESS_SEED": str(seed)}))

        async def attempt() -> Measurement:
            run = await trees.run_built(replace(job, is_timed=True))
            facts = facts_of(run, self._task)
            try:
                require_success("bench", run.finished, self._task)
            except StepFailedError as error:
                if error.is_retryable:
                    raise
                return error.as_measurement().model_copy(update=facts)
            output_end = end_of_output(run.finished, self._task)
            return read_bench(run.finished, bench.metric, output_end=output_end).model_copy(update=facts)

        return await run_with_retries(attempt, written_folders=[])

    async def test(self, changes: Files) -> SuiteResult:
        test = self._task.settings.test
        assert test
        trees = await self._trees_for("test")
        # One stream, since a runner's report may be split between the two.
        command = command_of(test, self._toolchain)
        merged = test.model_copy(update={"command": ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh", *command]})
        finished = (await trees.run_incrementally(await self._job(merged, changes, StepAccess()))).finished
        output = finished.stdout + finished.stderr
        tallies = read_tallies(output)
        return SuiteResult(
            command=test.text,
            fault=finished.fault,
            output=without_ignored_lines(output[-_KEPT_TEST_OUTPUT_CHARACTERS:], self._task.ignored),
            tests=read_results(test.text, output) if finished.fault else None,
            seconds=finished.seconds,
            failed=[name for tally in tallies for name in tally.failed][:_MAX_NAMED_FAILURES],
            tests_run=count_tests_run(tallies),
        )

    async def profile(self, changes: Files) -> str:
        task = self._task
        bench = task.settings.bench
        if not bench or not any(name.endswith(".py") for name in task.program):
            return ""
        trees = await self._trees_for("bench")
        async with scratch_folder() as scratch:
            sampler, samples = scratch / "sampler", scratch / "samples"
            install_sampler(sampler)
            samples.mkdir()
            script = 'export HARNESS_PROFILE_TOP="$PWD" PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; exec "$@"'
            command = command_of(bench, self._toolchain)
            step = bench.model_copy(
                update={
                    "command": ["/bin/sh", "-c", script, str(sampler), *command],
                    "timeout_seconds": min(bench.timeout_seconds, _PROFILE_SECONDS),
                }
            )
            variables = {"HARNESS_SEED": str(secrets.randbits(31)), "HARNESS_PROFILE": str(samples)}
            access = StepAccess(variables=variables, reads=[sampler], writes=[samples])
            await trees.run_incrementally(await self._job(step, changes, access))
            editable = {*task.program, *changes}
            return await asyncio.to_thread(summarize_samples, samples, editable.__contains__)

    def close(self) -> None:
        for trees in self._trees.values():
            trees.pool.close()

    async def _job(self, step: Step, changes: Files, access: StepAccess) -> StepJob:
        job = StepJob(step=step, sandbox=self._sandbox, access=access, changes=changes)
        if not self._task.settings.bench:
            return job
        bytecode = self._bytecodes.pop(job.key, None)
        if bytecode is None:
            bytecode = await compile_bytecode(changes, self._toolchain, self._sandbox)
        self._bytecodes[job.key] = bytecode
        for key in list(self._bytecodes)[:-_KEPT_BYTECODES]:
            self._bytecodes.pop(key, None)
        return replace(job, bytecode=bytecode)

    async def _trees_for(self, step_name: str) -> StepTrees:
        task = self._task
        if step_name not in self._trees:
            # Where there is a scorer, hidden files are its answers, which no candidate's code may read.
            hidden = task.hidden if task.settings.bench else {}
            older = {**task.public, **task.ignored, **hidden, **await self._compile_original()}
            pool = TreePool(Copy(task.program, self._toolchain, older=older), task.build_folders)
            self._trees.setdefault(step_name, StepTrees(pool))
        return self._trees[step_name]

    async def _compile_original(self) -> Files:
        task = self._task
        if not task.settings.bench:
            return {}
        if self._original_bytecode is None:
            others = {name: file for name, file in task.public.items() if not _SELDOM_IMPORTED.search(name)}
            sources = {**others, **task.program}
            self._original_bytecode = await compile_bytecode(sources, self._toolchain, self._sandbox)
        return self._original_bytecode
