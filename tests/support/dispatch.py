"""Dispatch wired as a run wires it, with no research loop around it."""

import json
import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

from harness.contracts.brief import Brief
from harness.ledger import runs
from harness.ledger.store import Ledger
from harness.research.roles import load_roles
from harness.routing.connect import open_adapters
from harness.routing.dispatcher import Dispatcher
from harness.routing.health import Health
from harness.routing.table import load_table
from harness.runtime.context import RunContext, open_run
from harness.spend.money import cap_nanos
from harness.workspace.host import SandboxHost
from tests.support.provider import ENGINEER, FALSIFIER, KEY, REVIEWER

BRIEF = Brief(
    cached_prefix="The goal.\n",
    body="The news.\n",
    files={"a.py": ["x = 1\ny = 2\n"]},
    measurements={"score": "1"},
)
_steps = count()


def table_text(engineer=(ENGINEER,), falsifier=(FALSIFIER,), reviewer=(REVIEWER,), limits="", extra=""):
    def link(entry):
        return (
            entry if entry.startswith("{") else json.dumps(entry if ":" in entry else f"openrouter:{entry}")
        )

    limits = limits if "max_output_tokens" in limits else f"{limits}\nmax_output_tokens = 1000"
    chains = {"engineer": engineer, "falsifier": falsifier, "reviewer": reviewer}
    routes = (
        f"[routes.{role}]\nchain = [{', '.join(map(link, c))}]\n{limits}\n" for role, c in chains.items()
    )
    return "".join(routes) + extra


def environment_for(provider):
    return {"OPENROUTER_BASE_URL": provider.url, "OPENROUTER_API_KEY": KEY}


def vendors_at(provider):
    """The variables that lead each direct API to the scripted server."""
    paths = {
        "ANTHROPIC": "",
        "GOOGLE": "",
        "OPENAI": "/v1",
        "MOONSHOT": "/v1",
        "DEEPSEEK": "/v1",
        "XAI": "/v1",
    }
    addresses = {f"{name}_BASE_URL": provider.origin + path for name, path in paths.items()}
    return addresses | {f"{name}_API_KEY": KEY for name in paths}


def priced(*links):
    """At the scripted server's prices."""
    return "".join(f'[prices."{link}"]\ninput = 1\noutput = 10\n' for link in links)


def query(folder, sql):
    with closing(sqlite3.connect(folder / "ledger.db")) as db:
        return db.execute(sql).fetchall()


@dataclass
class Dispatch:
    dispatcher: Dispatcher
    run: RunContext
    ledger: Ledger
    roles: object
    table: object
    adapters: dict

    async def ask(self, role="engineer", brief=BRIEF, step=None, **earlier):
        step = step or f"step/{next(_steps)}"
        return await self.dispatcher.ask(getattr(self.roles, role), brief, step, earlier)

    def column(self, sql):
        return [row[0] for row in query(self.ledger.folder, sql)]

    @property
    def bases(self):
        return self.column("SELECT basis FROM settlements ORDER BY reservation_id")

    @property
    def failures(self):
        return self.column("SELECT kind FROM failures ORDER BY id")

    def spent(self, where="1"):
        return Decimal(sum(self.column(f"SELECT cost_nanos FROM settlements WHERE {where}"))) / 10**9

    @property
    def reserved(self):
        return [
            Decimal(n) / 10**9 for n in self.column("SELECT reserved_nanos FROM reservations ORDER BY id")
        ]


@asynccontextmanager
async def open_dispatch(
    folder, provider, budget="100", health=None, environment=None, wait=0, optional=(), **table
):
    (folder / "routes.toml").write_text(table_text(**table))
    loaded = load_table(folder / "routes.toml", environment_for(provider) | (environment or {}))
    new_run = runs.NewRun("session", "task", cap_nanos(Decimal(budget)))
    async with (
        open_run(folder / "ledger", new_run) as run,
        open_adapters(loaded, SandboxHost([run.ledger.folder])) as adapters,
    ):
        dispatcher = Dispatcher(
            run,
            loaded,
            adapters,
            health or Health(),
            backoff_seconds=0.001,
            optional_roles=optional,
            wait_minutes=wait,
        )
        yield Dispatch(dispatcher, run, run.ledger, load_roles(folder, loaded), loaded, adapters)
