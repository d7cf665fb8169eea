"""A repository's own commands: `[bench]`, `[test]` and the profile."""

import asyncio
import shutil
import subprocess
from unittest.mock import AsyncMock

import pytest

from harness.files import File, write_files
from harness.research.evaluation.bench_output import read_bench
from harness.research.evaluation.measurement import average
from harness.research.task.file import CostlyStep
from harness.sandbox.execution import Finished
from tests.support.pipelines import as_files, pipeline_for

needs_make = pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and cc")

C_PROJECT = {
    "Makefile": "bench: main.o part.o\n\tcc -o $@ $^\n",
    "main.c": '#include <stdio.h>\n#include "base.h"\nint part(void);\n'
    'int main(void) { printf("value: %d\\n", BASE + part()); }\n',
    "part.c": "int part(void) { return 1; }\n",
    "base.h": "#define BASE 10\n",
}
NEW_PART = as_files({"part.c": "int part(void) { return 2; }\n"})
SUITE = """import unittest, lib
class Suite(unittest.TestCase):
    def test_one(self): self.assertEqual(lib.ONE, 1)
    def test_broken(self): self.assertEqual(lib.ONE, lib.TWO)
"""


def bench(command, metric=None, editable="*.py"):
    return {"editable": [editable], "bench": {"command": command, "metric": metric}}


def read(stdout):
    return read_bench(Finished(fault=None, stdout=stdout, stderr="", seconds=1), "loss", output_end=stdout)


@pytest.mark.parametrize(
    ("printed", "score"),
    [
        ("loss: 3\nloss: 1.5\nval_loss: 9 train/loss=8", 1.5),
        ("step=1,loss=-2e-3,lr=1", -0.002),
        ('{"loss": 0.25, "other": 1}', 0.25),
        ("{'loss': np.float64(0.5)}", 0.5),
        ("\x1b[1mloss\x1b[0m: 1,234.5 each", 1234.5),
        ("loss: 900ms", 0.9),
        ("loss: 1.1 s", 1.1),
        ("loss: 1m2.5s", 62.5),
        ("loss: 1:01:02.5", 3662.5),
        ("loss: 2 KiB/s", 2048),
        ("loss=1.2 ms/step=40", 1.2),
    ],
)
def test_the_metric_is_the_last_one_printed(printed, score):
    assert read(printed).score == score


@pytest.mark.parametrize(
    "printed", ["loss: 1\nloss: nan", 'loss=1 {"loss": null}', "loss: 1e999", "val_loss: 1"]
)
def test_a_missing_or_infinite_metric_is_no_score_and_shows_the_output(printed):
    measurement = read(printed)
    assert measurement.outcome == "invalid"
    assert measurement.feedback.endswith(printed)


def test_a_noisy_mean_keeps_no_digits_far_below_its_error():
    assert average([read(f"loss: {loss}") for loss in (0.2, 0.3, 0.3)]).score == 0.2667


async def test_a_benchmark_is_timed_from_outside_and_its_log_is_kept(tmp_path):
    async with pipeline_for(
        tmp_path, {"run.sh": "sleep 0.2"}, bench("sh run.sh", editable="*.sh")
    ) as pipeline:
        measurement = await pipeline.measure(as_files({"run.sh": "echo $HARNESS_SEED; sleep 0.1"}), [], 77)
        failure = await pipeline.measure(as_files({"run.sh": "echo why >&2; exit 3"}), [], 1)
    assert 0.1 < measurement.score < measurement.seconds
    assert measurement.score == round(measurement.score, 6)
    assert measurement.log == "77"
    assert failure.feedback == "the bench step exited with code 3: why"


async def test_python_finds_the_bytecode_of_the_version_that_runs(tmp_path):
    command = "python -v -c 'import lib' 2>&1 | grep -e 'lib.*pyc matches' -e ^value"
    async with pipeline_for(tmp_path, {"lib.py": "print('value: 1')"}, bench(command, "value")) as pipeline:
        await pipeline.measure({}, [], 1)
        measurement = await pipeline.measure(as_files({"lib.py": "print('value: 2')"}), [], 1)
    assert measurement.score == 2
    assert "pyc matches" in measurement.log


async def test_large_data_is_read_in_place_and_a_build_folder_is_a_copy(tmp_path):
    for name in ("data/number", "data/.env", "out/old"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("n=4")
    command = "cat out/old && echo n=5 > out/old; echo n=6 > data/number; grep n data/.env; cat data/number"
    places = {"in_place": {"data": tmp_path / "data"}, "build_folders": {"out": tmp_path / "out"}}
    async with pipeline_for(
        tmp_path, {"a.py": ""}, bench(command, "n"), masked=["data/.env"], **places
    ) as pipeline:
        measurement = await pipeline.measure({}, [], 1)
    assert measurement.log.partition("\n")[0] == "n=4n=4"
    assert measurement.log.count("n=4") == 2
    assert (tmp_path / "out/old").read_text() == "n=4"


async def test_a_costly_step_reads_large_data_too(tmp_path):
    write_files(tmp_path, as_files({"data/result": '{"valid": true, "score": 4}', "data/.env": "secret"}))
    step = CostlyStep(command=["sh", "-c", "cat data/result; cat data/.env; true"], price_usd=1)
    places = {"in_place": {"data": tmp_path / "data"}, "masked": ["data/.env"]}
    async with pipeline_for(tmp_path, {"a.py": ""}, bench("true"), **places) as pipeline:
        measurement = await pipeline.measure_costly(step, {}, [], environment={}, pay=AsyncMock())
    assert measurement.score == 4


@needs_make
async def test_a_measured_run_builds_nothing_and_finds_nothing_that_the_program_stored(tmp_path):
    command = "make && ./bench && test ! -e cache && touch cache"
    async with pipeline_for(tmp_path, C_PROJECT, bench(command, "value", "*.[ch]")) as pipeline:
        new_header = as_files({"base.h": "#define BASE 20\n"})  # which the Makefile does not know of
        measurements = [await pipeline.measure(each, [], 1) for each in (NEW_PART, {}, new_header, NEW_PART)]
    assert [measurement.score for measurement in measurements] == [12, 11, 21, 12]
    assert all("is up to date" in measurement.log for measurement in measurements)


@needs_make
async def test_dependency_files_that_the_makefile_never_reads_leave_no_stale_object(tmp_path):
    project = {**C_PROJECT, "Makefile": "CFLAGS = -MMD\n" + C_PROJECT["Makefile"]}
    async with pipeline_for(tmp_path, project, bench("make && ./bench", "value", "*.[ch]")) as pipeline:
        both = {**NEW_PART, **as_files({"base.h": "#define BASE 20\n"})}
        assert [(await pipeline.measure(each, [], 1)).score for each in ({}, both)] == [11, 22]


@needs_make
async def test_objects_from_the_users_own_build_are_built_again(tmp_path):
    write_files(tmp_path, as_files({**C_PROJECT, "base.h": "#define BASE 90\n"}))
    await asyncio.to_thread(subprocess.run, ["make", "-s", "main.o"], cwd=tmp_path, check=True)
    ignored = {"main.o": File((tmp_path / "main.o").read_bytes())}
    settings = bench("make && ./bench", "value", "base.h")
    async with pipeline_for(tmp_path, C_PROJECT, settings, ignored=ignored) as pipeline:
        new_header = as_files({"base.h": "#define BASE 20\n"})
        assert [(await pipeline.measure(each, [], 1)).score for each in ({}, new_header)] == [11, 21]


@needs_make
async def test_a_build_step_compiles_only_what_a_candidate_changed(tmp_path):
    settings = {
        "editable": ["*.c"],
        "build": {"command": ["sh", "-c", "make && ./bench"]},
        "score": {"command": ["echo", '{"valid": true, "score": 1}']},
    }
    async with pipeline_for(tmp_path, C_PROJECT, settings) as pipeline:
        await pipeline.measure({}, [], 1)
        log = (await pipeline.measure(NEW_PART, [], 1)).log
    assert "main.c" not in log
    assert log.endswith("value: 12")


@needs_make
async def test_a_command_that_builds_only_what_is_missing_still_runs_the_candidate(tmp_path):
    command = "test -e bench || cc -o bench *.c; ./bench"
    async with pipeline_for(tmp_path, C_PROJECT, bench(command, "value", "*.c")) as pipeline:
        await pipeline.measure({}, [], 1)
        assert (await pipeline.measure(NEW_PART, [], 1)).score == 12


async def test_tests_are_compared_with_those_of_the_original(tmp_path):
    settings = {**bench("true", editable="lib.py"), "test": {"command": "python -m unittest"}}
    async with pipeline_for(
        tmp_path, {"lib.py": "ONE, TWO = 1, 2", "test_lib.py": SUITE}, settings
    ) as pipeline:
        before = await pipeline.test({})
        same, broken, silenced = [
            await pipeline.test(as_files({"lib.py": text}))
            for text in ("ONE = 1; TWO = 2", "ONE = TWO = 2", "import os; os._exit(0)")
        ]
    assert same.regression_from(before) is None
    assert broken.regression_from(before).startswith("these tests fail: test_one")
    assert silenced.regression_from(before).endswith("where the original ran 2")


async def test_the_profile_names_the_editable_function_that_takes_the_time(tmp_path):
    texts = {
        "lib.py": "import time\ndef slow():\n    while time.process_time() < 0.3: sum(range(10_000))\n",
        "perf.py": "import lib\ndef outer(): lib.slow()\nouter()",
    }
    async with pipeline_for(tmp_path, texts, bench("true && python perf.py", editable="lib.py")) as pipeline:
        profile = await pipeline.profile({})
    assert profile.splitlines()[2].endswith("lib.py:2 slow")
    assert "outer" not in profile


@pytest.mark.slow
async def test_a_run_that_serves_only_to_build_is_stopped_once_the_compiler_is_done(tmp_path):
    compile_then_train = "cp /bin/sh cc1; ./cc1 -c 'sleep 1; true'; sleep 600"
    command = f"test -e cc1 || {{ {compile_then_train}; }}; echo value: 1"
    async with pipeline_for(tmp_path, {"a.c": ""}, bench(command, "value", "*.c")) as pipeline:
        assert (await asyncio.wait_for(pipeline.measure({}, [], 1), 120)).score == 1
