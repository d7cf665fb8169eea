"""The rehearsal's server, as an HTTP client sees it."""

import json
import signal
import threading

import httpx
import pytest

from harness.contracts.brief import as_data
from harness.research.prompts import labels
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.rehearsal.server import rehearsal_table
from harness.research.roles import load_roles
from harness.routing.table import load_table
from tests.support.dispatch import table_text

SYSTEM = {"role": "system", "content": "Review."}
SUSPECT_DIFF = as_data(labels.DIFF, "+eval(text)")


@pytest.fixture
def rehearse(tmp_path):
    (tmp_path / "routes.toml").write_text(table_text())
    table = load_table(tmp_path / "routes.toml", {})
    return lambda: rehearsal_table(table, load_roles(tmp_path, table).taking_part)


@pytest.fixture
def client(rehearse):
    with rehearse() as table:
        provider = table.providers["rehearsal"]
        headers = {"authorization": f"Bearer {provider.key}"}
        with httpx.Client(base_url=provider.base_url, headers=headers, timeout=60) as client:
            yield client


def ask_reviewer(client, *messages, **changes):
    body = {"model": "stand-in-rules", "max_tokens": 1000, "messages": messages}
    return client.post("/chat/completions", json=body | changes)


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    "messages",
    [
        [user(SUSPECT_DIFF)],
        [SYSTEM, user(SUSPECT_DIFF)],
        [SYSTEM, user([{"type": "text", "text": SUSPECT_DIFF}, {"type": "image_url"}])],
        [SYSTEM, user(SUSPECT_DIFF), {"role": "assistant", "content": None}, user("Go on.")],
    ],
    ids=["no system prompt", "two messages", "parts", "several turns"],
)
def test_any_list_of_messages_is_answered(client, messages):
    choice = ask_reviewer(client, *messages).json()["choices"][0]
    assert json.loads(choice["message"]["content"])["decision"] == "reject"


def test_an_answer_is_cut_off_at_the_output_limit(client):
    reply = ask_reviewer(client, user(SUSPECT_DIFF), max_tokens=5).json()
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"]["completion_tokens"] == 5


def test_a_request_with_another_key_is_refused(client):
    client.headers["authorization"] = "Bearer other"
    assert ask_reviewer(client, user(SUSPECT_DIFF)).status_code == 401


@pytest.mark.parametrize(("changes", "status"), [({"model": "other"}, 404), ({"max_tokens": None}, 400)])
def test_a_bad_request_is_refused(client, changes, status):
    assert ask_reviewer(client, user(SUSPECT_DIFF), **changes).status_code == status


def test_a_stand_ins_crash_is_reported_in_the_reply_and_not_printed(client, capfd, monkeypatch):
    monkeypatch.setattr(BriefReader, "editable_files", lambda _: {}["missing"])
    response = ask_reviewer(client, user(SUSPECT_DIFF))
    assert response.status_code == 500
    assert "KeyError" in response.json()["error"]["message"]
    assert client.get("/models").status_code == 200
    assert capfd.readouterr() == ("", "")


def test_the_server_leaves_the_signal_handlers_alone(rehearse):
    handler = signal.getsignal(signal.SIGINT)
    with rehearse() as table:
        httpx.get(table.providers["rehearsal"].base_url + "/models", timeout=60)
        assert signal.getsignal(signal.SIGINT) is handler


def test_the_server_stops_after_the_rehearsal(rehearse):
    threads_before = set(threading.enumerate())
    with rehearse():
        (thread,) = set(threading.enumerate()) - threads_before
    thread.join(timeout=60)
    assert not thread.is_alive()
