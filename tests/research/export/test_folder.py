"""`harness export` writes a candidate's files to a folder."""

import pytest

from tests.support.provider import ENGINEER
from tests.support.terminal import PROGRAM, costing

pytestmark = pytest.mark.slow


def test_export_writes_the_best_and_overwrites_nothing(terminal, provider):
    provider.script(ENGINEER, costing(90), costing(95))
    run_id = terminal.run(generations=2).json["run_id"]
    assert "promoted, score 90" in terminal.harness("export", "--to", "best").out
    assert (terminal.home / "best/program.py").read_text() == PROGRAM.replace("100", "90")
    assert not (terminal.home / "best/holdout").exists()
    assert terminal.harness("export", "--to", terminal.task).code == 2
    assert (terminal.task / "program.py").read_text() == PROGRAM
    assert "not better, score 95" in terminal.harness("export", f"{run_id}-1.2", "--to", "other").out
    assert terminal.harness("export", "nobody", "--to", "third").code == 2
