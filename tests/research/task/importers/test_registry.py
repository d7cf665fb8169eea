"""Every registered format is recognised, and keeps the scorer hash that ledgers have stored for it."""

import pytest

from harness.research.task.importers.registry import IMPORTERS
from harness.research.task.model import load_task
from tests.research.task.helpers import write_texts
from tests.research.task.importers.sample_tasks import TASK_BY_TOOL

STORED_HASHES = {
    "OpenEvolve": "5114b51b3dda8815",
    "ShinkaEvolve": "965645f231d0b210",
    "ECDSA.fail": "6ce7cb7902f52b9a",
}


@pytest.fixture
def load_sample(tmp_path, monkeypatch):
    # The importers read both of these.
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.delenv("ENABLE_ARTIFACTS", raising=False)

    def load(tool):
        write_texts(tmp_path / "task", TASK_BY_TOOL[tool])
        return load_task(tmp_path / "task", tmp_path / "ledger")

    return load


@pytest.mark.parametrize("tool", IMPORTERS)
def test_a_folder_is_imported_under_its_registered_name(load_sample, tool):
    assert load_sample(tool).origin.tool == tool


@pytest.mark.parametrize("tool", STORED_HASHES)
def test_the_scorer_hash_is_the_one_that_earlier_releases_stored(load_sample, tool):
    task = load_sample(tool)
    assert task.scorer == STORED_HASHES[tool]
