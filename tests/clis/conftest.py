import os
import shutil

import pytest

from tests.clis.agents import AGENTS
from tests.support.dispatch import vendors_at


@pytest.fixture
def terminal(terminal, provider):
    programs = [shutil.which(name) for name in ("node", *(agent.name for agent in AGENTS))]
    assert all(programs), "run these with make test-clis"
    path = os.pathsep.join([*dict.fromkeys(map(os.path.dirname, programs)), os.defpath])
    terminal.environment |= vendors_at(provider) | {"PATH": path}
    (terminal.project / "notes.txt").write_text("the-first-note\n")
    return terminal
