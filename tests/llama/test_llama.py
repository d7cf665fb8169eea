"""A whole run on routes/local.toml, against a real llama.cpp server.

One small model answers under all three of the table's names, on a task whose short contracts it can follow.
That tests the protocol and the loop, and says nothing of the models that the table names.
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from harness.routing.table import load_table
from harness.workspace import SHIPPED
from tests.llama.weights import write_gguf

WEIGHTS = SHIPPED / ".cache" / "smollm2-360m-q8.gguf"


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    if not (server := shutil.which("llama-server")):
        pytest.fail("llama-server is not on PATH: see docs/development.md")
    if not WEIGHTS.exists():
        WEIGHTS.parent.mkdir(exist_ok=True)
        write_gguf(partial := WEIGHTS.with_suffix(".partial"))
        partial.rename(WEIGHTS)
    home = tmp_path_factory.mktemp("llama")
    routes = load_table(SHIPPED / "routes/local.toml", {}).routes.values()
    presets = f"[*]\nmodel = {WEIGHTS}\nctx-size = 4096\nparallel = 1\ntemp = 0\n"
    (home / "models.ini").write_text(presets + "".join(f"[{route.chain[0].model}]\n" for route in routes))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1"
    command = [
        server,
        "--offline",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--models-preset",
        "models.ini",
    ]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=home, env={"HOME": str(home)}, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not is_up(url):
            assert process.poll() is None, (home / "log").read_text()
            time.sleep(0.1)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/models", trust_env=False).is_success
    return False


def run(user, url, task):
    user.environment["LOCAL_BASE_URL"] = url
    user.patience = 1800
    limits = ("--budget", 0, "--width", 1, "--generations", 2)
    result = user.harness("run", task, "--routes", "local", *limits, "--json")
    print(result.err, user.harness("report").out)
    return result


def test_a_run_completes_through_all_three_roles(user, llama_url):
    result = run(user, llama_url, Path(__file__).with_name("task"))
    assert (result.code, result.json["status"], result.json["rehearsal"]) == (0, "completed", False)
    assert result.json["best_score"] < result.json["baseline_score"]
    rows = user.harness("report", "--format", "json").json["rows"]
    assert {row["key"] for row in rows if row["output_tokens"]} == {"engineer", "falsifier", "reviewer"}
    assert user.query("SELECT DISTINCT basis, cost_nanos FROM settlements") == [("computed", 0)]


def test_a_prompt_over_the_servers_real_context_is_named_and_not_retried(user, llama_url):
    (user.task / "notes.txt").write_text("1 2 3 4 5 6 7 8 9\n" * 400)
    result = run(user, llama_url, user.task)
    assert result.code == 4
    assert user.query("SELECT kind, attempt FROM failures") == [("too_long", 1)]
    assert "HTTP 400" in result.json["error"]
