"""A repository as a task on a real Dask cluster, and `harness doctor --cluster`."""

import asyncio
import json
import random
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest
from distributed import Client

from harness.errors import UnfitWorkerError
from harness.files import File
from harness.research.evaluation.cluster.contents import find_missing, forget
from harness.research.evaluation.cluster.coordinator import open_cluster
from harness.stop import StopSignal
from tests.cluster.dask import Dask, bytes_received
from tests.support.formats import Tool, tool_results
from tests.support.pipelines import as_files, pipeline_for
from tests.support.provider import ENGINEER, finish

MEGABYTE = 1_000_000
# A worker's CUDA_VISIBLE_DEVICES reaches the steps, and here stands for how slow its machine is.
REPOSITORY = {
    "task.toml": """\
editable = ["cost.sh"]
[bench]
command = "sh bench.sh"
metric = "time"
[test]
command = ". ./cost.sh && test $COST -gt 0 && test $CUDA_VISIBLE_DEVICES != 9"
[sandbox]
devices = ["/dev/null"]
""",
    "cost.sh": "COST=1000\n",
    "bench.sh": '. ./cost.sh\necho "time: $((COST * CUDA_VISIBLE_DEVICES + HARNESS_SEED % 20))"\n',
}


def add_machine(dask, name, number, slowness, **variables):
    variables["CUDA_VISIBLE_DEVICES"] = str(slowness)
    dask.add_workers(1, "--name", name, "--host", f"127.0.0.{number}", variables=variables)


@pytest.fixture
def repository(terminal):
    terminal.task = terminal.project
    for name, text in REPOSITORY.items():
        (terminal.task / name).write_text(text)
    return terminal.task


def cluster_for(dask, task, run_id="run"):
    run = SimpleNamespace(id=run_id, ledger=SimpleNamespace(folder=task.folder / "ledger"), stop=StopSignal())
    return open_cluster(dask.address, task, run, sandboxed=True)


async def measure(cluster, program):
    [measurement] = await cluster.measure_in_turn([program], [], 1)
    return measurement


def test_each_pair_runs_on_one_worker_in_a_confirmation_and_in_the_evaluate_tool(
    terminal, provider, repository
):
    edit = Tool("edit", {"path": "cost.sh", "old": "1000", "new": "900"})
    provider.script_turns(ENGINEER, [edit, *[Tool("evaluate", {})] * 8], finish("propose"))
    with Dask(terminal.home, workers=0) as dask:
        add_machine(dask, "quick", 2, slowness=1)
        add_machine(dask, "slow", 3, slowness=3)
        result = terminal.run("--cluster", dask.address).json
    assert result["promoted"] == 1
    assert result["gain"] == pytest.approx(0.1, abs=0.005)

    workers_by_seed = defaultdict(list)
    for (stored,) in terminal.query("SELECT result FROM steps WHERE kind = 'measurement'"):
        measurement = json.loads(stored)
        workers_by_seed[measurement["seed"]].append(measurement["worker"]["name"])
    pairs = [workers for workers in workers_by_seed.values() if len(workers) > 1]
    assert len(pairs) > 10
    assert {tuple(set(workers)) for workers in pairs} == {("quick",), ("slow",)}

    last_turn = [request for request in provider.requests if request["model"] == ENGINEER][-1]
    told = tool_results(last_turn)[1:]
    assert len(told) == 8
    for text in told:
        score, parent_score = map(int, re.findall(r"\b\d{3,4}\b", text)[:2])
        assert score / parent_score == pytest.approx(0.9, abs=0.005), text


async def test_a_content_goes_once_to_a_worker_which_may_restart_and_hidden_ones_are_dropped(tmp_path):
    noise = random.Random(0).randbytes(2 * MEGABYTE).hex()
    data, padding = noise[: 3 * MEGABYTE], noise[3 * MEGABYTE :]
    settings = {"editable": ["value"], "bench": {"command": "head -1 value", "metric": "n"}}
    program = as_files({"value": f"n=2\n{padding}"})
    hidden = {"answers": File(b"42")}
    texts = {"value": "n=1", "data": data, "the same data": data}

    async def measure_thrice(cluster):
        return [(await measure(cluster, program)).score for _ in range(3)]

    with Dask(tmp_path, workers=1) as dask:
        async with pipeline_for(tmp_path / "repository", texts, settings, hidden=hidden) as local:
            for run_id in ("first", "second"):
                async with cluster_for(dask, local.task, run_id) as cluster:
                    assert await measure_thrice(cluster) == [2] * 3
                    assert 4 * MEGABYTE < bytes_received(dask.workers[0]) < 4.2 * MEGABYTE

            async with (
                Client(dask.address, asynchronous=True, set_as_default=False) as client,
                cluster_for(dask, local.task) as cluster,
            ):
                answers = [hidden["answers"].sha256]
                assert await client.run_on_scheduler(find_missing, answers) == answers
                assert list((await client.run(find_missing, answers)).values()) == [answers]

                dask.workers[0].kill()
                await client.run_on_scheduler(forget, [local.task.public["data"].sha256])
                measuring = asyncio.create_task(measure_thrice(cluster))
                await asyncio.to_thread(dask.add_workers, 1, "--host", "127.0.0.2")
                assert await measuring == [2] * 3
                assert 4 * MEGABYTE < bytes_received(dask.workers[1]) < 4.2 * MEGABYTE


async def test_each_machine_runs_one_benchmark_at_a_time_and_a_broken_one_fails_no_tests(tmp_path):
    settings = {
        "editable": ["value"],
        "bench": {"command": "date +%s.%N; sleep 0.4; date +%s.%N; cat value", "metric": "n"},
        "test": {"command": f"grep n=1 value && cat {tmp_path}/data/needed"},
        "sandbox": {"read": [str(tmp_path / "data")]},
    }
    (tmp_path / "data").mkdir()
    (tmp_path / "data/needed").touch()
    program = as_files({"value": "n=2"})
    with Dask(tmp_path, workers=0) as dask:
        for number in (2, 3):
            dask.add_workers(1, "--name", f"m{number}", "--host", f"127.0.0.{number}", "--nthreads", 3)
        async with (
            pipeline_for(tmp_path / "repository", {"value": "n=1"}, settings) as local,
            cluster_for(dask, local.task) as cluster,
        ):
            measurements = await asyncio.gather(*(measure(cluster, program) for _ in range(6)))
            assert await cluster.profile(program) == ""
            original = await cluster.test(local.task.program)
            (tmp_path / "data/needed").unlink()
            with pytest.raises(UnfitWorkerError, match="own program fails its tests there"):
                await cluster.test(program, original)
            (tmp_path / "data/needed").touch()
            assert (await cluster.test(program, original)).fault == "exited with code 1"

    times = defaultdict(list)
    for measurement in measurements:
        assert measurement.score == 2
        times[measurement.worker.name].append(re.findall(r"\d{10}\.\d+", measurement.log))
    assert times.keys() == {"m2", "m3"}
    for spans in times.values():
        moments = [moment for span in sorted(spans) for moment in span]
        assert len(moments) == 2 * len(spans)
        assert moments == sorted(moments)


def test_doctor_gives_each_worker_a_line_and_each_fault_a_fix(terminal, provider, repository, dead_url):
    def doctor(*arguments, exit_code):
        result = terminal.harness("doctor", "--routes", terminal.routes, "--json", *arguments)
        assert result.code == exit_code, result.out
        checks = result.json["checks"]
        assert all(check["fix"] for check in checks if check["status"] == "problem")
        return {check["name"]: f"{check['status']}: {check['detail']}; {check['fix']}" for check in checks}

    nowhere = dead_url.replace("http", "tcp").removesuffix("/v1")
    assert "cannot reach" in doctor("--cluster", nowhere, exit_code=2)["scheduler"]
    with Dask(terminal.home, workers=0) as dask:
        on_cluster = ("--cluster", dask.address)
        assert "start one with dask worker" in doctor(*on_cluster, exit_code=2)["scheduler"]
        add_machine(dask, "good", 2, slowness=1)
        assert doctor(*on_cluster, exit_code=0)["good"].startswith("ok: 1 thread; ")
        add_machine(dask, "failing", 3, slowness=9)
        add_machine(dask, "no-python", 4, slowness=1, HARNESS_PYTHON="/no/python")
        add_machine(dask, "no-sandbox", 5, slowness=1, HARNESS_SANDBOX="jail")
        found = doctor(repository, *on_cluster, exit_code=2)
        terminal.change("task.toml", "editable", "resources = { GPU = 1 }\neditable")
        with_gpu = doctor(repository, *on_cluster, exit_code=2)
    assert re.match(r"ok: scores 10\d\d", found["good"])
    assert re.match("problem: .*the tests fail before any change", found["failing"])
    assert found["no-python"].startswith("problem: HARNESS_PYTHON: no such program")
    assert found["no-sandbox"].startswith("problem: HARNESS_SANDBOX")
    assert found["baseline"].startswith("ok: 10")
    assert "--resources 'GPU=1'" in with_gpu["scheduler"]
    assert with_gpu["good"].startswith("absent")
    assert provider.requests == []
    assert not terminal.ledger.exists()
