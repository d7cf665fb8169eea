import pytest

from tests.support.fake_cli import MODEL
from tests.support.provider import BACKUP, ENGINEER


@pytest.fixture(autouse=True)
def _replies(provider):
    for model in (ENGINEER, BACKUP, MODEL):
        provider.script(model, f"From {model}.")
