import os
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import pytest

from harness.adapters.agent_options import AgentOptions, Evaluation
from harness.agent.agent import Agent
from harness.files import File
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.toolchain import Toolchain
from tests.support.dispatch import BRIEF, Dispatch

FILES = {"a.py": File(b"x = 1\ny = 2\n"), "test_a.py": File(b"import a\n")}


async def score_by_x(changes, cases):
    """The score is the value of x, and more is better."""
    text = {**FILES, **changes}["a.py"].text
    score = text.split()[2]
    return Evaluation(text=f"cases: {list(cases)}", measurements={"score": score}, merit=float(score))


@dataclass
class Roles:
    """Asks roles with tools about a copy of `FILES`, in which only the test may not be edited."""

    dispatch: Dispatch
    host: SandboxHost

    async def ask(self, role="engineer", step="call", keep_back=0, **options):
        def is_editable(name):
            return name != "test_a.py"

        toolchain = Toolchain(readable=self.host.software, environment={"PATH": os.defpath})
        copy = Copy(FILES, toolchain, may_create=is_editable, may_change=is_editable)
        brief = replace(BRIEF, agent=AgentOptions(workspace=copy, evaluate=score_by_x, **options))
        dispatch = self.dispatch
        agent = Agent(run=dispatch.run, table=dispatch.table, dispatcher=dispatch.dispatcher, host=self.host)
        return await agent.ask(getattr(dispatch.roles, role), brief, step, keep_back=keep_back)


@pytest.fixture
def open_roles(dispatch):
    @asynccontextmanager
    async def open_them(**table):
        async with dispatch(**table) as opened:
            yield Roles(opened, SandboxHost([opened.ledger.folder]))

    return open_them


@pytest.fixture
async def roles(open_roles):
    async with open_roles(engineer=("acme/builder", "bolt/backup")) as opened:
        yield opened
