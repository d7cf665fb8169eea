"""Mistakes in task.toml."""

import pytest

from harness.errors import ConfigError
from harness.research.task.loading import load_task
from tests.support.terminal import TASK, write_task


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("minimize", "minimise", "direction"),
        ("hidden", "hiden", "did you mean 'hidden'"),
        ("[inputs]", "[sandbox]\ndevices = ['/etc/passwd']\n[inputs]", "must name devices"),
        ("[inputs]", "target = nan\n[inputs]", "target: .*finite"),
        ("[inputs]", "target = true\n[inputs]", "target: .*number"),
        ("[inputs]", "min_gain = -0.1\n[inputs]", "min_gain: .*greater than or equal to 0"),
        ("holdout/", "holdot/", "hide nothing"),
        ('["program.py"]', '["progam.py"]', "matches no file"),
        ('["program.py"]', '["../program.py"]', "inside the task"),
        ('["program.py"]', '["score.py"]', "trusted step"),
        ('["program.py"]', '["holdout"]', "is hidden"),
        ("timeout_seconds = 30", "timeout_seconds = -1", "build.timeout_seconds"),
        ('["python", "-S", "score.py"]', '"python score.py"', "score.command: must be a list of words"),
    ],
)
def test_a_bad_task_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    write_task(tmp_path, **{"task.toml": TASK.replace(old, new)})
    with pytest.raises(ConfigError, match=f"task.toml: .*{cause}"):
        load_task(tmp_path, tmp_path / "ledger")
