"""Calls with tools: through the agent's own loop, or a turn at a time through an adapter."""

from dataclasses import replace

from harness.adapters.messages import (
    AgentOptions,
    Message,
    ModelReply,
    ModelRequest,
    PastTurn,
    Text,
    ToolResult,
    ToolSpec,
)
from harness.agent.agent import Agent
from harness.files import File
from harness.ledger.accounts import CallLabel
from harness.runtime.account import AttemptAccount
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.toolchain import Toolchain
from tests.support.dispatch import BRIEF
from tests.support.formats import Tool

READ = Tool("read", {"path": "a.py"})
TOOLS = [ToolSpec(name, "A tool.", {"type": "object", "properties": {}}) for name in ("read", "finish")]


async def ask_in_turns(dispatch, step="call", brief=BRIEF, contract=None, text="x = 1\ny = 2\n"):
    """Ask the engineer, who may only read."""
    contract = contract or dispatch.roles.engineer
    contract = replace(contract, policy=contract.policy.model_copy(update={"tools": ["read"]}))
    copy = Copy(files={"a.py": File(text.encode())}, toolchain=Toolchain(readable=[], environment={}))
    host = SandboxHost([dispatch.ledger.folder])
    agent = Agent(run=dispatch.run, table=dispatch.table, dispatcher=dispatch.dispatcher, host=host)
    return await agent.ask(contract, replace(brief, agent=AgentOptions(workspace=copy)), step)


class Conversation:
    """Takes turns on the engineer's first link through its adapter, and answers every call alike."""

    def __init__(self, dispatch, brief="Go.", tools=TOOLS, max_output_tokens=1000):
        self._dispatch = dispatch
        self.link = dispatch.table.routes["engineer"].chain[0]
        self.request = ModelRequest(
            system="Be brief.",
            messages=[Message("user", [Text("The goal.", cacheable=True), Text(brief)])],
            tools=tools,
            session_id="session",
            max_output_tokens=max_output_tokens,
            timeout_seconds=30,
        )

    async def take_turn(self, result="Done."):
        """Return the reply as a resume would read it."""
        link = self.link
        account = AttemptAccount(self._dispatch.run, CallLabel("step", "role", link.provider, link.model, 1))
        reply = await self._dispatch.adapters[link.provider].complete(link, self.request, account)
        reply = ModelReply.from_json(reply.to_json())
        results = [ToolResult(call, result) for call in reply.turn.calls]
        turn = PastTurn(reply.turn, results, reminder="" if results else "Go on.")
        self.request = replace(self.request, turns=[*self.request.turns, turn])
        return reply
