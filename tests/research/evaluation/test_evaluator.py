"""What may run beside a timed evaluation, and the rules for a task's tests."""

import asyncio
import os
from itertools import accumulate

import pytest

from harness.files import File
from harness.research.evaluation.cluster.machines import Machines
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.measurement import Measurement
from harness.research.task.definition import Task
from harness.research.task.file import TaskFile
from harness.workspace.check_result import SuiteResult
from harness.workspace.runner_output import NamedResults

CHANGED = {"a.py": File(b"changed")}
BENCH = {"bench": {"command": "b"}, "test": {"command": "t"}}


def passing(tests_run=3):
    return SuiteResult(command="pytest", fault=None, output="the output", tests_run=tests_run)


def failing(*names):
    return SuiteResult(
        command="pytest",
        fault="exited with code 1",
        output="the output",
        failed=list(names),
        tests=NamedResults(failed=list(names), passed=3 - len(names)),
    )


class Runner:
    """Notes when each piece of work begins and ends, and gives the tests' results in turn."""

    def __init__(self, *results):
        self.events = []
        self.results = list(results)

    async def work(self, name):
        self.events.append(f"+{name}")
        for _ in range(5):
            await asyncio.sleep(0)
        self.events.append(f"-{name}")

    async def measure_in_turn(self, programs, cases, seed):
        for _ in programs:
            await self.work("bench")
        return [Measurement(outcome="valid", seed=seed, score=1)] * len(programs)

    async def test(self, program, original):
        await self.work("test")
        return self.results.pop(0)


def evaluator_for(runner, folder, hidden=None, settings=BENCH, **options):
    settings = TaskFile(goal="Faster.", direction="minimize", editable=["a.py"], **settings)
    task = Task(folder=folder, settings=settings, public={"a.py": File(b"")}, hidden=hidden or {})
    return Evaluator(task, runner, None, **options)


async def command(evaluator, runner):
    async with evaluator.slot():
        await runner.work("command")


async def test_a_pair_has_the_machine_to_itself_and_all_work_goes_in_the_order_that_it_asked(tmp_path):
    runner = Runner(passing())
    evaluator = evaluator_for(runner, tmp_path)
    await asyncio.gather(
        command(evaluator, runner),
        evaluator.measure_in_turn({"one": CHANGED, "two": CHANGED}, []),
        evaluator.tests.test_original(),
        evaluator.measure("three", CHANGED, []),
        evaluator.measure("four", CHANGED, []),
        command(evaluator, runner),
    )
    names = ["command", "bench", "bench", "test", "bench", "bench", "command"]
    assert runner.events == [sign + name for name in names for sign in "+-"]


async def test_work_that_is_cancelled_while_it_waits_holds_up_nothing(tmp_path):
    runner = Runner()
    evaluator = evaluator_for(runner, tmp_path)
    async with evaluator.slot():
        waiting = asyncio.create_task(evaluator.measure("one", CHANGED, []))
        await asyncio.sleep(0)
        waiting.cancel()
    await evaluator.measure("two", CHANGED, [])
    assert runner.events == ["+bench", "-bench"]


async def test_with_a_cluster_commands_are_limited_by_this_machines_cores(tmp_path):
    runner = Runner()
    evaluator = evaluator_for(runner, tmp_path, is_on_cluster=True)
    await asyncio.gather(*(command(evaluator, runner) for _ in range(os.cpu_count() + 1)))
    assert runner.events.index("-command") <= os.cpu_count()


class ClusterRunner(Runner):
    """Places each benchmark as a cluster does, on three machines with four threads each."""

    def __init__(self, max_concurrent):
        super().__init__()
        self.machines = Machines(max_concurrent)
        self.machines.update({"a": 4, "b": 4, "c": 4})

    async def measure_in_turn(self, programs, cases, seed):
        async with self.machines.hold(is_timed=True) as machine:
            await self.work(machine.host)
        return [Measurement(outcome="valid", seed=seed, score=1)]


def most_at_once(events):
    return max(accumulate(1 if event.startswith("+") else -1 for event in events))


@pytest.mark.parametrize(("max_concurrent", "on_each"), [(None, 1), (1, 1), (2, 2), (9, 4)])
async def test_on_a_cluster_a_benchmarks_limit_is_for_each_machine(tmp_path, max_concurrent, on_each):
    runner = ClusterRunner(max_concurrent)
    settings = {**BENCH, "max_concurrent": max_concurrent}
    evaluator = evaluator_for(runner, tmp_path, settings=settings, is_on_cluster=True)
    await asyncio.gather(*(evaluator.measure(str(number), CHANGED, []) for number in range(20)))
    assert most_at_once(runner.events) == 3 * on_each
    for host in "abc":
        assert most_at_once(event for event in runner.events if event.endswith(host)) == on_each


async def test_on_a_cluster_any_other_tasks_limit_is_for_the_whole_run(tmp_path):
    runner = Runner()
    settings = {"build": {"command": ["b"]}, "score": {"command": ["s"]}, "max_concurrent": 2}
    evaluator = evaluator_for(runner, tmp_path, settings=settings, is_on_cluster=True)
    await asyncio.gather(*(evaluator.measure(str(number), CHANGED, []) for number in range(20)))
    assert most_at_once(runner.events) == 2


@pytest.mark.parametrize(
    ("results", "feedback"),
    [
        ([passing(), failing("a"), passing()], ""),
        ([passing(), failing("a"), failing("a")], "these tests fail: a\nthe output"),
        ([failing("a"), failing("a"), failing("a")], ""),
        ([failing("a"), passing(), failing("a"), failing("a")], "these tests fail: a\nthe output"),
    ],
    ids=["flaky", "broken", "failed before", "flaky before"],
)
async def test_a_failing_test_gets_another_try_and_counts_unless_it_failed_before(
    tmp_path, results, feedback
):
    evaluator = evaluator_for(Runner(*results), tmp_path)
    await evaluator.tests.test_original()
    assert (await evaluator.try_out(CHANGED, [], 1)).feedback == feedback


async def test_a_program_that_has_passed_is_not_tested_again(tmp_path):
    runner = Runner(passing(), passing())
    evaluator = evaluator_for(runner, tmp_path)
    await evaluator.tests.test_original()
    await evaluator.try_out(CHANGED, [], 1)
    await evaluator.tests.find_failure("candidate", CHANGED)
    assert runner.events.count("+test") == 2


async def test_no_role_reads_the_output_of_tests_that_may_quote_hidden_files(tmp_path):
    runner = Runner(passing(), failing("a"), failing("a"))
    evaluator = evaluator_for(runner, tmp_path, hidden={"answers": File(b"42")})
    await evaluator.tests.test_original()
    assert (await evaluator.try_out(CHANGED, [], 1)).feedback == "these tests fail: a"
