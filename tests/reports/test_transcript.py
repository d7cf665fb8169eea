"""A call with tools reads as a transcript, until its turns are pruned."""

import asyncio
import io
import json
import time
from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness.errors import UnfinishedError
from harness.events.types import PhaseStarted, ToolStarted
from harness.ledger import latency, prune, requests, runs
from harness.ledger.reader import reading
from harness.reports.documents.detail import detail_document
from harness.reports.layout.detail import detail_page
from harness.reports.phrases import describe_phase
from harness.reports.render.html import as_html
from harness.reports.render.terminal import print_page
from harness.reports.views.detail import find_detail
from harness.reports.views.messages import read_prompt, read_reply
from harness.reports.views.progress import Progress
from tests.adapters.http.turns import READ, ask_in_turns
from tests.support.dispatch import open_dispatch
from tests.support.formats import Tool, Turn, as_sent, wire_at
from tests.support.provider import BACKUP, ENGINEER, Provider, Raw, Says, finish

HOSTILE = "<script>alert(1)</script> \x1b[2J [bold]"
FILE = "".join(f"line {number}\n" for number in range(1500))


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    """Two turns, a restart, a turn, a fallback and an answer; and then a call that does not finish."""
    folder = tmp_path_factory.mktemp("transcript")

    async def call(provider):
        async with open_dispatch(
            folder, provider, engineer=(ENGINEER, BACKUP), limits="max_turns = 5"
        ) as dispatch:
            await ask_in_turns(dispatch, text=FILE)
            found = SimpleNamespace(ledger=dispatch.ledger.folder, bill=provider.bill)
            provider.script(BACKUP, READ)
            with pytest.raises(UnfinishedError):
                await ask_in_turns(dispatch, step="unfinished")
        return found

    with Provider() as provider:
        first = Says([HOSTILE, READ], delay=0.05)
        provider.script_turns(ENGINEER, first, Tool("read", {"path": "b.py"}), Raw(400), READ, Raw(404))
        provider.script_turns(BACKUP, finish("abstain"))
        found = asyncio.run(call(provider))
    found.sent = provider.requests
    with reading(found.ledger) as reader:
        found.view = find_detail(reader, "2")
    found.transcript = detail_document(found.view)["transcript"]
    return found


def printed(view, length):
    print_page(detail_page(view, length), out := io.StringIO())
    return out.getvalue()


def test_each_request_has_its_turn_and_link(called):
    seen = [(each["turn"], each["model"]) for each in called.transcript["exchanges"]]
    assert seen == [(1, ENGINEER), (2, ENGINEER), (3, ENGINEER), (4, ENGINEER), (5, ENGINEER), (5, BACKUP)]


def test_a_tool_call_comes_with_its_result(called):
    [tool] = called.transcript["exchanges"][1]["reply"]["tools"]
    assert (tool["name"], tool["result"], tool["is_error"]) == ("read", "Error: no b.py", True)


def test_a_restart_and_a_fallback_stand_where_they_happened(called):
    kinds = [[it["kind"] for it in each["before"] + each["after"]] for each in called.transcript["exchanges"]]
    assert kinds == [[], [], ["restart"], [], [], ["fallback"]]


def test_the_total_is_the_bill(called):
    assert Decimal(called.transcript["cost_usd"]) == called.bill


def test_a_long_result_is_cut_unless_all_is_asked_for(called):
    assert "line 700\n" not in printed(called.view, "short")
    assert "line 700\n" in printed(called.view, "full")


def test_a_models_text_stays_text(called):
    assert "</script> \\x1b[2J [bold]" in printed(called.view, "short")
    assert "<script>" not in as_html(detail_page(called.view, "folded"))


def test_the_ledger_gives_back_every_request_that_was_sent(called):
    with reading(called.ledger) as reader:
        assert reader.db.execute("SELECT count(*) FROM request_splices").fetchone()[0]
        stored = [json.loads(requests.read(reader.db, number + 1)) for number in range(len(called.sent))]
    assert stored == called.sent


def test_a_link_is_timed_by_the_turn(called):
    with reading(called.ledger) as reader:
        assert latency.recent_seconds(reader.db, "engineer", "openrouter", ENGINEER) is not None


@pytest.mark.parametrize(
    ("status", "pruned"), [("interrupted", {"call"}), ("completed", {"call", "unfinished"})]
)
def test_pruning_spares_the_turns_that_a_resume_needs(called, status, pruned):
    with reading(called.ledger) as reader, reading(called.ledger / "none") as copy:
        copy.db.commit()
        reader.db.backup(copy.db)
        copy.db.execute("UPDATE runs SET kind = 'research', status = ?", (status,))
        assert {key.name.split("/")[0] for key in prune.needless_turn_steps(copy.db, time.time())} == pruned
        assert prune.needless_turn_steps(copy.db, runs.find(copy.db, None).started_at) == []


@pytest.mark.parametrize(
    "path", ["/chat/completions", "/v1/messages", "/v1/responses", "/v1beta/models/m:generateContent"]
)
def test_a_raw_reply_is_read_in_each_format_whole_or_streamed(path):
    whole, events = wire_at(path)(Turn(1, "m", ["I look.", READ], "stop", (1, 1), None))
    for raw in (json.dumps(whole), b"".join(map(as_sent, events)).decode()):
        reply = read_reply(raw)
        assert reply.text == "I look."
        assert [(use.name, json.loads(use.arguments)) for use in reply.tools] == [("read", {"path": "a.py"})]


def test_an_agents_request_gives_the_results_of_its_tools_apart_from_its_brief():
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "x = 1"}]}
    messages = [{"role": "user", "content": "Do it."}, {"role": "user", "content": [result]}]
    prompt = read_prompt(json.dumps({"system": [{"type": "text", "text": "Be good."}], "messages": messages}))
    assert (prompt.system, prompt.user) == ("Be good.", "Do it.")
    assert [(use.id, use.result) for use in prompt.results] == [("a", "x = 1")]


def test_a_lane_shows_its_turn_and_tool_until_its_next_phase():
    progress = Progress()
    progress.update(PhaseStarted(phase="engineer", lane=2, generation=1))
    step = "lane/2/generation/1/engineer"
    progress.update(ToolStarted(role="engineer", step=step, turn=7, tool="run", detail=""))
    assert describe_phase(progress.lanes[2], progress.tools[2]) == "generation 1: engineer, turn 7: run"
    progress.update(PhaseStarted(phase="scoring", lane=2, generation=1))
    assert describe_phase(progress.lanes[2], progress.tools.get(2)) == "generation 1: scoring"
