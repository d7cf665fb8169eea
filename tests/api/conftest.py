import pytest

import harness
from tests.support.dispatch import table_text
from tests.support.provider import BACKUP

PROSE_ROUTE = f'[routes.review]\nchain = ["openrouter:{BACKUP}"]\nmax_output_tokens = 1000\n'


@pytest.fixture
def table(terminal):
    """The research roles, and one route that answers in prose."""
    terminal.routes.write_text(table_text(extra=PROSE_ROUTE))
    return harness.load_table(terminal.routes, environment=terminal.environment)
