"""A model's generator of cases, in the real sandbox."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from harness.research.evaluation import case_generator
from tests.support.pipelines import as_files, pipeline_for
from tests.support.terminal import SECRET


@pytest.fixture
async def pipeline(tmp_path):
    (tmp_path / "answer").write_text(SECRET)
    settings = {"editable": ["value"], "build": {"command": ["true"]}, "score": {"command": ["true"]}}
    async with pipeline_for(tmp_path, {"value": "1"}, settings, hidden=as_files({"answer": SECRET})) as made:
        yield made


def generate(pipeline, source, seed=1):
    runner = case_generator.GeneratorRunner(
        toolchain=pipeline.toolchain, sandbox=pipeline.sandbox, slot=nullcontext
    )
    return runner.generate(source, seed)


async def test_it_is_seeded_and_its_distinct_lines_are_the_cases(pipeline):
    source = "import random\nprint('a\\n\\na')\nprint(random.random(), end='')"
    first, again, other = [await generate(pipeline, source, seed) for seed in (1, 1, 2)]
    assert (first.cases, first.fault) == (["a", "0.13436424411240122"], "")
    assert again == first
    assert other.cases != first.cases


async def test_a_case_ended_by_a_nul_may_span_lines(pipeline):
    assert (await generate(pipeline, r"print('1\n2\0003\n4', end='\0')")).cases == ["1\n2", "3\n4"]


@pytest.mark.parametrize(("width", "count"), [(10, 10_000), (1000, 1047)])
async def test_one_that_never_stops_is_cut_at_a_whole_case(pipeline, width, count):
    source = f"import itertools\nfor n in itertools.count(): print(str(n).zfill({width}))"
    generated = await generate(pipeline, source)
    assert (generated.is_cut, generated.fault) == (True, "")
    assert generated.cases == [str(n).zfill(width) for n in range(count)]


async def test_a_fault_is_named_and_the_whole_cases_before_it_stand(pipeline, monkeypatch):
    crashed = await generate(pipeline, "print('1\\n2', end='')\n1 / 0")
    assert crashed.cases == ["1"]
    assert "line 2" in crashed.fault
    assert crashed.fault.endswith("ZeroDivisionError: division by zero")
    assert "runpy" not in crashed.fault
    assert (await generate(pipeline, "pass")).fault == "printed no whole case"
    monkeypatch.setattr(case_generator, "LIMITS", replace(case_generator.LIMITS, timeout_seconds=0.3))
    assert "ran past its limit" in (await generate(pipeline, "import time; time.sleep(60)")).fault


async def test_it_has_no_file_of_the_task_no_key_and_no_network(pipeline, provider, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", SECRET)
    source = f"""
import os, urllib.request
print(os.listdir(), os.environ.get("OPENROUTER_API_KEY"))
for attempt in (
    lambda: open({str(pipeline.task.folder / "answer")!r}).read(),
    lambda: urllib.request.urlopen({provider.url!r}, timeout=5),
):
    try:
        print(attempt())
    except urllib.error.HTTPError:
        print("reached")
    except OSError:
        print("refused")
"""
    assert (await generate(pipeline, source)).cases == ["['generator.py'] None", "refused"]
