"""A whole run on routes/local.toml, against a real llama.cpp server and a real Ollama.

One small model answers under all three of the table's names, on a task whose short contracts it can follow.
That tests the protocol and the loop, and says nothing of the models that the table names.
"""

from dataclasses import replace
from pathlib import Path

import pytest

from harness.contracts.brief import Brief
from harness.contracts.envelopes.base import Prose
from tests.adapters.http.turns import ask_in_turns
from tests.llama.servers import TOOL_USER, llama_cpp, ollama

CALL = '<tool_call>\n{"name": "read", "arguments": {"path": "a.py"}}\n</tool_call>'
SYSTEM = f"""To read a file, reply with a tool call like this:

{CALL}

After the tool's response, answer in words."""


@pytest.fixture(scope="module", params=[llama_cpp, ollama], ids=["llama.cpp", "ollama"])
def url(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("server")) as address:
        yield address


def run(terminal, url, task):
    terminal.environment["LOCAL_BASE_URL"] = url
    terminal.patience = 1800
    limits = ("--budget", 0, "--width", 1, "--generations", 2)
    result = terminal.harness("run", task, "--routes", "local", *limits, "--json")
    print(result.err, terminal.harness("report").out)
    return result


def test_a_run_completes_through_all_three_roles(terminal, url):
    result = run(terminal, url, Path(__file__).with_name("task"))
    assert result.code == 0
    assert result.json["status"] == "completed"
    assert result.json["rehearsal"] is False
    assert result.json["best_score"] < result.json["baseline_score"]
    rows = terminal.harness("report", "--format", "json").json["rows"]
    assert {row["key"] for row in rows if row["output_tokens"]} == {"engineer", "falsifier", "reviewer"}
    assert terminal.query("SELECT DISTINCT basis, cost_nanos FROM settlements") == [("computed", 0)]


def test_a_prompt_over_the_servers_real_context_is_named_and_not_retried(terminal, url):
    (terminal.task / "notes.txt").write_text("1 2 3 4 5 6 7 8 9\n" * 500)
    result = run(terminal, url, terminal.task)
    assert result.code == 4
    assert terminal.query("SELECT kind, attempt FROM failures") == [("too_long", 1)]
    assert "HTTP 400" in result.json["error"]


async def test_a_role_reads_a_file_with_a_tool_and_then_answers(dispatch, url):
    entry = f'[providers.local]\napi = "openai"\nbase_url = "{url}"\nfree = true\ntools = true\n'
    limits = "max_turns = 3\nmax_output_tokens = 80\ntimeout_seconds = 1800"
    brief = Brief(cached_prefix="", body="What is y in a.py? Read it first.\n")
    async with dispatch(engineer=(f"local:{TOOL_USER}",), limits=limits, extra=entry) as opened:
        contract = replace(opened.roles.engineer, envelope=Prose, system_prompt=SYSTEM)
        answer = await ask_in_turns(opened, brief=brief, contract=contract)
        assert opened.bases == ["computed", "computed"]
        assert opened.failures == []
    print(answer.envelope)
    assert "2" in answer.envelope.text
