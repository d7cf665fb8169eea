"""Delegating to a fake agent CLI."""

import json

from tests.support.dispatch import priced
from tests.support.fake_cli import LINK, install
from tests.support.provider import BACKUP

SUBSCRIPTION = "[providers.claude]\nunmetered = true\n"


def route_to_fake_cli(terminal, program, limits="", *, unmetered=False, backup=False, inline_link=None):
    """Install a fake CLI that runs `program`, and make it the first link of the route `cheap`."""
    install(terminal, program)
    chain = [inline_link or json.dumps(LINK)]
    if backup:
        chain.append(json.dumps(f"openrouter:{BACKUP}"))
    billing = SUBSCRIPTION if unmetered else priced(LINK)
    terminal.routes.write_text(f"[routes.cheap]\nchain = [{', '.join(chain)}]\n{limits}\n{billing}")


def delegate(terminal, *extra, **options):
    return terminal.delegate("cheap", "Do it.", "--driver", "none", *extra, cwd=terminal.project, **options)


def failure_kinds(terminal):
    return [kind for (kind,) in terminal.query("SELECT kind FROM failures ORDER BY id")]
