import pytest

from tests.support.provider import Raw


@pytest.fixture(autouse=True)
def _webhook(terminal, provider):
    provider.pages["/hook"] = Raw(200)
    terminal.environment["HARNESS_NOTIFY_URL"] = f"{provider.origin}/hook"
