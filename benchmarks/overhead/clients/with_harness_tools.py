"""The shipped reviewer with its tools, asked as a workflow asks it, in a run with its ledger and log."""

import asyncio
from itertools import count
from os import environ
from pathlib import Path

from benchmarks.overhead.clients.load import MAX_TOKENS, ORDERS, PROMPT, drive
from harness.adapters.agent_options import AgentOptions
from harness.agent.agent import Agent
from harness.contracts.brief import Brief
from harness.contracts.contract import load_contract
from harness.files import File
from harness.ledger.runs import NewRun
from harness.routing.connect import connect
from harness.routing.table import load_table
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.spend.money import NANOS_PER_USD
from harness.workspace.copy import Copy
from harness.workspace.host import SandboxHost
from harness.workspace.toolchain import Toolchain

_LEDGER = Path(environ["HARNESS_LEDGER"])
Path("tools.toml").write_text(f"""
[routes.reviewer]
chain = ["openrouter:{ORDERS.primary}"]
max_output_tokens = {MAX_TOKENS}
max_turns = {ORDERS.turns}
""")
_TABLE = load_table(Path("tools.toml"), environ)
_CONTRACT = load_contract("reviewer", [])
_FILES = {path.name: File(path.read_bytes()) for path in Path("files").iterdir()}
_COPY = Copy(files=_FILES, toolchain=Toolchain(readable=[], environment={}))
_BRIEF = Brief(body=PROMPT, agent=AgentOptions(workspace=_COPY))


async def workflow(run: RunContext) -> None:
    host = SandboxHost([_LEDGER])
    numbers = count(1)
    async with connect(run, _TABLE, host) as dispatcher:
        agent = Agent(run=run, table=_TABLE, dispatcher=dispatcher, host=host)
        await drive(lambda: agent.ask(_CONTRACT, _BRIEF, f"call/{next(numbers)}"))


asyncio.run(run_workflow(_LEDGER, NewRun("session", "bench", 10_000 * NANOS_PER_USD), workflow))
