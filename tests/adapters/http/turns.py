"""A call with tools through the agent's own loop, on a copy that holds one file."""

from dataclasses import replace

from harness.adapters.messages import AgentOptions
from harness.agent.agent import Agent
from harness.files import File
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.toolchain import Toolchain
from tests.support.dispatch import BRIEF
from tests.support.formats import Tool

TEXT = "x = 1\ny = 2\n"
READ = Tool("read", {"path": "a.py"})


async def ask_in_turns(dispatch, text=TEXT, step="call", brief=BRIEF, contract=None):
    """Ask the engineer, who may only read."""
    contract = contract or dispatch.roles.engineer
    contract = replace(contract, policy=contract.policy.model_copy(update={"tools": ["read"]}))
    copy = Copy(files={"a.py": File(text.encode())}, toolchain=Toolchain(readable=[], environment={}))
    host = SandboxHost([dispatch.ledger.folder])
    agent = Agent(run=dispatch.run, table=dispatch.table, dispatcher=dispatch.dispatcher, host=host)
    return await agent.ask(contract, replace(brief, agent=AgentOptions(workspace=copy)), step)
