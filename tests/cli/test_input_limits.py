"""Past each stated limit the refusal is clear, within 600 MB of memory and 15 seconds of CPU."""

import resource
import sys
import zlib

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw
from tests.support.terminal import PROGRAM, never_repairing, proposes

pytestmark = pytest.mark.slow

OVERSIZED_POST_SCRIPT = """
import httpx, os, sys
body = (bytes(10**6) for _ in range(1000)) if sys.argv[1] == "huge" else b'{"a":' + b"[" * 9_000_000
url, key = os.environ["OPENROUTER_BASE_URL"] + "/chat/completions", os.environ["OPENROUTER_API_KEY"]
try:
    httpx.post(url, content=body, headers={"authorization": "Bearer " + key})
except httpx.TransportError:
    pass
"""

MEMORY_BYTES = 600_000_000
CPU_SECONDS = 15


def limit_resources():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def run_with_limits(terminal, *extra):
    command = ["run", terminal.task, "--routes", terminal.routes]
    options = ["--budget", 5, "--generations", 1, "--width", 1]
    return terminal.harness(*command, *options, *extra, preexec_fn=limit_resources)


def chat_reply(content):
    return Raw(200, {"choices": [{"message": {"content": content}}]})


def gzip_bomb():
    """A small gzip stream that unpacks to 700 MB."""
    compressor = zlib.compressobj(wbits=31)
    return b"".join(compressor.compress(bytes(10**7)) for _ in range(70)) + compressor.flush()


def write_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: Raw(200, b" " * 100, {"content-length": 10**12}), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, b" " * 100_000_000), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, gzip_bomb(), {"content-encoding": "gzip"}), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, b"[" * 30_000_000), "nested over the limit of 200"),
        (lambda _: Raw(200, b'{"error":' + b"[" * 200 + b"]" * 200 + b"}"), "nested over the limit of 200"),
        (lambda _: chat_reply('{"why":' + "[" * 10_000_000), "recursion limit"),
    ],
    ids=["promised", "sent", "compressed", "deep", "just too deep", "deep envelope"],
)
def test_a_reply_past_a_limit_fails_and_is_charged_its_worst_case(terminal, provider, reply, cause):
    provider.script(ENGINEER, reply)
    run_with_limits(terminal, "--wait", 0)
    assert cause in terminal.query("SELECT detail FROM failures")[0][0]
    assert terminal.query("SELECT DISTINCT basis FROM settlements") == [("assumed",)]


@pytest.mark.parametrize(("kind", "cause"), [("huge", "413"), ("deep", "at most 200 deep")])
def test_a_gateway_request_past_a_limit_is_not_forwarded(terminal, provider, kind, cause):
    result = terminal.harness(
        "meter",
        "--budget",
        1,
        "--",
        sys.executable,
        "-c",
        OVERSIZED_POST_SCRIPT,
        kind,
        preexec_fn=limit_resources,
    )
    assert cause in result.err
    assert provider.requests == []


@pytest.mark.parametrize(
    ("enlarge", "cause"),
    [
        (lambda task: write_sparse_file(task / "data", 10**11), "200,000,000 bytes"),
        (lambda task: [(task / str(n)).touch() for n in range(10_001)], "10,000 files"),
        (lambda task: task.joinpath(*"d" * 101).mkdir(parents=True), "100 deep"),
        (lambda task: write_sparse_file(task / "task.toml", 10**11), "1,000,000 bytes"),
        (lambda task: (task / "task.toml").write_text("a = " + "[" * 900_000), "not valid TOML"),
        (lambda task: (task / "program.py").write_text("#" * 10_000_001), "10,000,000 bytes"),
    ],
    ids=["bytes", "files", "depth", "task.toml", "nested task.toml", "editable"],
)
def test_a_task_past_a_limit_is_refused(terminal, provider, enlarge, cause):
    enlarge(terminal.task)
    result = run_with_limits(terminal)
    assert result.code == 2
    assert cause in result.err


def test_a_step_that_prints_without_end_is_stopped(terminal, provider):
    provider.script(ENGINEER, never_repairing(proposes(PROGRAM + "while True: print('x' * 65536)")))
    assert run_with_limits(terminal).code == 0
    detail = terminal.query("SELECT detail FROM candidates WHERE lane")[0][0]
    assert "printed more than its limit of 16 MB" in detail


def test_the_width_may_reach_1000_and_no_more(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    result = run_with_limits(terminal, "--width", 10**12)
    assert result.code == 2
    assert "1000" in result.err
    assert terminal.run(width=1000, budget=100).code == 0
    assert len(provider.requests) == 1000
