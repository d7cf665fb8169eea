"""Every registered format is recognised, and keeps the scorer hash that ledgers have stored for it."""

import pytest

from harness.research.task.importers.registry import IMPORTERS
from harness.research.task.loading import load_task
from tests.research.task.importers.sample_tasks import TASK_BY_TOOL
from tests.support.files import write

STORED_HASHES = {
    "OpenEvolve": "d453973e3a8f6d81",
    "ShinkaEvolve": "378b4d26a1fd02a5",
    "ECDSA.fail": "2a8be6f48a9c71fa",
}


@pytest.fixture
def load_sample(tmp_path, monkeypatch):
    # The importers read both of these.
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.delenv("ENABLE_ARTIFACTS", raising=False)

    def load(tool):
        write(tmp_path / "task", TASK_BY_TOOL[tool])
        return load_task(tmp_path / "task", tmp_path / "ledger")

    return load


@pytest.mark.parametrize("tool", IMPORTERS)
def test_a_folder_is_imported_under_its_registered_name(load_sample, tool):
    assert load_sample(tool).origin.tool == tool


@pytest.mark.parametrize("tool", STORED_HASHES)
def test_the_scorer_hash_of_an_unchanged_task_stays_the_same(load_sample, tool):
    task = load_sample(tool)
    assert task.scorer == STORED_HASHES[tool]
