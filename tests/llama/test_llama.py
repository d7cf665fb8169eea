"""A whole run on routes/local.toml, against a real llama.cpp server and a real Ollama.

One small model answers under all three of the table's names, on a task whose short contracts it can follow.
That tests the protocol and the loop, and says nothing of the models that the table names.
"""

from pathlib import Path

import pytest

from tests.llama.servers import llama_cpp, ollama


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
