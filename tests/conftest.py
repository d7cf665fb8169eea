import os
import re
import socket
from functools import partial

import pytest
from hypothesis import settings

from tests.campaign import run_campaign
from tests.desk import open_desk
from tests.provider import ENGINEER, HeldReply, Provider
from tests.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if re.search(r"_API_KEY$|_BASE_URL$|_PROXY$|^HARNESS_|^XDG_", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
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
def desk(tmp_path, provider):
    return partial(open_desk, tmp_path, provider)


@pytest.fixture
def user(tmp_path, provider):
    return User(tmp_path, provider)


@pytest.fixture(scope="session")
def campaign(tmp_path_factory):
    """For tests that only read."""
    with Provider() as server:
        user = User(tmp_path_factory.mktemp("campaign"), server)
        user.runs, user.bill = run_campaign(user, server), server.bill
    return user


@pytest.fixture
def dead_url():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"
