import pytest

from tests.support.dispatch import vendors_at
from tests.support.fake_cli import MODEL
from tests.support.provider import BACKUP


@pytest.fixture(autouse=True)
def _vendors(terminal, provider):
    terminal.environment |= vendors_at(provider)
    provider.script(MODEL, "From the agent.")
    provider.script(BACKUP, "From the backup.")
