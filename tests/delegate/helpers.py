"""Route tables and a fake agent for the tests of `harness delegate`."""

import json

from harness.paths import SHIPPED
from harness.routing.table import load_table
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, install
from tests.support.provider import BACKUP, ENGINEER

RESULT_KEYS = [
    "success",
    "executor",
    "model",
    "task",
    "duration_seconds",
    "text",
    "escalated_from",
    "fallback_used",
    "error",
    "usage",
    "cost_usd",
]
FIRST = f"openrouter:{ENGINEER}"
SECOND = f"openrouter:{BACKUP}"
DEFAULT_ROUTES = load_table(SHIPPED / "routes/default.toml", {}).routes


def write_route(terminal, route, *chain, alternative=()):
    """Replace the terminal's route table with one that has only this route."""
    text = f"[routes.{route}]\nchain = {json.dumps(chain)}\nalternative = {json.dumps(alternative)}\n"
    terminal.routes.write_text(text + priced(LINK))


def install_agent(terminal, provider, program="finish(ask())"):
    """Install a fake CLI, and give its vendor a key and the scripted server's address."""
    install(terminal, program)
    terminal.environment |= vendors_at(provider)
