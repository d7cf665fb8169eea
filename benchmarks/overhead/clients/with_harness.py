"""Through the public API, which takes the same path as a run's calls."""

import asyncio
from functools import partial
from pathlib import Path

import harness
from benchmarks.overhead.clients.load import MAX_TOKENS, ORDERS, PROMPT, drive

# The shipped reviewer may not fall back to another model, and the peers here do.
Path("routes").mkdir()
Path("ledger").mkdir()
Path("agents").mkdir()
_CONTRACT = (Path(__file__).parents[3] / "agents/reviewer.md").read_text()
Path("agents/reviewer.md").write_text(_CONTRACT.replace("substitution: never", "substitution: allowed"))
Path("routes/default.toml").write_text(f"""
providers.openrouter.max_concurrent = {ORDERS.at_once}
routes.reviewer.chain = ["openrouter:{ORDERS.primary}", "openrouter:{ORDERS.backup}"]
routes.reviewer.max_output_tokens = {MAX_TOKENS}
""")


async def main() -> None:
    async with harness.open_session(harness.load_table(), budget=ORDERS.cap or 10_000) as session:
        await drive(partial(session.ask, "reviewer", PROMPT))


asyncio.run(main())
