"""Candidates take turns in one tree on disk, and none may leave anything there for another."""

import asyncio
import os
import tempfile
from pathlib import Path

import pytest

from harness.sandbox import scratch
from tests.support.pipelines import as_files, pipeline_for

# Prints all that a candidate can learn of its tree and its home, and then runs the candidate.
SURVEY = """
import os, stat
def survey(top):
    for folder, folders, files in sorted(os.walk(top)):
        for path in sorted([folder, *(os.path.join(folder, name) for name in files + folders)]):
            status = os.lstat(path)
            is_file = stat.S_ISREG(status.st_mode)
            content = open(path).read() if is_file and "survey" not in path else ""
            date = status.st_mtime_ns if not path.endswith("act.txt") else 0
            print(path, oct(status.st_mode), date, is_file and status.st_nlink, repr(content),
                  os.listxattr(path, follow_symlinks=False))
survey("..")
print([name for name in os.listdir(os.environ["HOME"]) if name.startswith("left")])
exec(open("act.txt").read())
"""
TEXTS = {"survey.txt": SURVEY, "act.txt": "", "a/one": "1", "a/two": "2", "a/b/three": "3", "c/four": "4"}
SETTINGS = {"editable": ["act.txt", "new/**", "c"], "bench": {"command": ["python", "survey.txt"]}}
ACTS = {
    "rewrites a file and sets its date back": "s = os.stat('a/one'); open('a/one', 'r+').write('9')\n"
    "os.utime('a/one', ns=(s.st_atime_ns, s.st_mtime_ns))",
    "writes through a mapping": "import mmap; f = open('a/one', 'r+b'); m = mmap.mmap(f.fileno(), 1)\n"
    "m[0] = m[0] + 1",
    "swaps two files": "os.rename('a/one', 'x'); os.rename('a/two', 'a/one'); os.rename('x', 'a/two')",
    "swaps two folders": "os.rename('a', 'x'); os.rename('c', 'a'); os.rename('x', 'c')",
    "puts a link in a folder's place": "os.rename('a', 'moved'); os.symlink('moved', 'a')",
    "links a folder to the user's": "import shutil; shutil.rmtree('a'); os.symlink({outside!r}, 'a')",
    "makes a hard link": "os.link('a/b/three', 'c/again')",
    "takes away every right": "[os.chmod(path, 0) for path in"
    " map(os.path.abspath, ('a/b/three', 'a/b', 'a', '.', '..'))]",
    "marks a folder": "os.utime('a/b', (1, 1)); os.chmod('a', 0o1777)\n"
    "try: os.setxattr('c', 'user.note', b'1')\nexcept OSError: pass",
    "leaves files everywhere": "os.makedirs('a/b/d/e')\n"
    "for path in ('left', '../left', 'a/b/d/e/left', os.environ['HOME'] + '/left'): open(path, 'w')",
    "leaves a pipe": "os.remove('a/one'); os.mkfifo('a/one')",
    "removes everything": "import shutil; shutil.rmtree(os.getcwd())",
    "leaves a compiled file": "open('a/left.o', 'wb').write(b'\\x7fELF')",
}


@pytest.fixture(params=["bubblewrap", "landlock"])
def each_sandbox(request, monkeypatch):
    monkeypatch.setenv("HARNESS_SANDBOX", request.param)


@pytest.fixture(params=["disk", "memory"])
def scratch_root(request, monkeypatch, tmp_path_factory):
    """A folder for the trees. In memory, a write through a mapping leaves ctime as it was."""
    if request.param == "memory" and not os.access("/dev/shm", os.W_OK):
        pytest.skip("needs /dev/shm")
    parent = "/dev/shm" if request.param == "memory" else tmp_path_factory.getbasetemp()
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        scratch.scratch_root.cache_clear()
        yield Path(folder)
    scratch.scratch_root.cache_clear()


async def test_no_candidate_changes_what_the_next_one_finds(tmp_path, each_sandbox, scratch_root):
    (tmp_path / "one").write_text("the user's")
    candidates = {name: {"act.txt": act.format(outside=str(tmp_path))} for name, act in ACTS.items()}
    candidates["adds a folder"] = {"new/deep/file": ""}
    candidates["has a file in a folder's place"] = {"c": ""}
    async with pipeline_for(tmp_path, TEXTS, SETTINGS) as pipeline:
        clean = await pipeline.measure({}, [], 1)
        assert "a/b/three" in clean.log
        for name, texts in candidates.items():
            assert (await pipeline.measure(as_files(texts), [], 1)).feedback == "", name
            assert (await pipeline.measure({}, [], 1)).log == clean.log, name
    assert (tmp_path / "one").read_text() == "the user's"
    assert list(scratch_root.iterdir()) == []


async def test_candidates_that_run_at_once_have_trees_of_their_own(tmp_path, each_sandbox):
    act = "import time; open('a/one', 'w').write('{0}'); time.sleep(0.5); print('is', open('a/one').read())"
    async with pipeline_for(tmp_path, TEXTS, SETTINGS) as pipeline:
        programs = [as_files({"act.txt": act.format(number)}) for number in (7, 8)]
        measurements = await asyncio.gather(*(pipeline.measure(program, [], 1) for program in programs))
    assert [measurement.log[-4:] for measurement in measurements] == ["is 7", "is 8"]


async def test_a_candidate_that_is_cancelled_leaves_nothing(tmp_path, each_sandbox):
    async with pipeline_for(tmp_path, TEXTS, SETTINGS) as pipeline:
        spoiler = as_files({"act.txt": "import time; open('left', 'w'); time.sleep(60)"})
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pipeline.measure(spoiler, [], 1), 1)
        assert "left" not in (await pipeline.measure({}, [], 1)).log
