import os
import re
import socket
from contextlib import closing
from functools import partial

import pytest
from hypothesis import settings

from tests.support.campaign import run_campaign
from tests.support.dispatch import open_dispatch
from tests.support.provider import ENGINEER, HeldReply, Provider
from tests.support.terminal import Terminal

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if re.search(r"_API_KEY$|_BASE_URL$|_PROXY$|^HARNESS_|^XDG_", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HARNESS_ENV_FILE", "")  # an example task would lead to the checkout's own .env
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def held(provider):
    provider.script(ENGINEER, reply := HeldReply())
    yield reply
    reply.release.set()


@pytest.fixture
def dispatch(tmp_path, provider):
    return partial(open_dispatch, tmp_path, provider)


@pytest.fixture
def terminal(tmp_path, provider):
    with closing(Terminal(tmp_path, provider)) as opened:
        yield opened


@pytest.fixture(scope="session")
def campaign(tmp_path_factory):
    """For tests that only read."""
    with Provider() as server:
        terminal = Terminal(tmp_path_factory.mktemp("campaign"), server)
        terminal.runs = run_campaign(terminal, server)
        terminal.bill = server.bill
    return terminal


@pytest.fixture
def dead_url():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"
