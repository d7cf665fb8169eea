"""Past each stated limit the refusal is clear, within 600 MB of memory and 15 seconds of CPU."""

import resource
import sys
import zlib

import pytest

from tests.support.provider import ABSTAIN, ENGINEER, Raw
from tests.support.terminal import PROGRAM, never_repairing, proposes

pytestmark = pytest.mark.slow

POST = """
import httpx, os, sys
body = (bytes(10**6) for _ in range(1000)) if sys.argv[1] == "huge" else b'{"a":' + b"[" * 9_000_000
url, key = os.environ["OPENROUTER_BASE_URL"] + "/chat/completions", os.environ["OPENROUTER_API_KEY"]
try:
    httpx.post(url, content=body, headers={"authorization": "Bearer " + key})
except httpx.TransportError:
    pass
"""


def within_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (600_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


def run(terminal, *extra):
    arguments = (
        "run",
        terminal.task,
        "--routes",
        terminal.routes,
        "--budget",
        5,
        "--generations",
        1,
        "--width",
        1,
    )
    return terminal.harness(*arguments, *extra, preexec_fn=within_caps)


def said(content):
    return Raw(200, {"choices": [{"message": {"content": content}}]})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: Raw(200, b" " * 100, {"content-length": 10**12}), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, b" " * 100_000_000), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, bomb(), {"content-encoding": "gzip"}), "over the limit of 64,000,000 bytes"),
        (lambda _: Raw(200, b"[" * 30_000_000), "nested over the limit of 200"),
        (lambda _: Raw(200, b'{"error":' + b"[" * 200 + b"]" * 200 + b"}"), "nested over the limit of 200"),
        (lambda _: said('{"why":' + "[" * 10_000_000), "recursion limit"),
    ],
    ids=["promised", "sent", "compressed", "deep", "just too deep", "deep envelope"],
)
def test_a_reply(terminal, provider, reply, cause):
    provider.script(ENGINEER, reply)
    run(terminal)
    assert cause in terminal.query("SELECT detail FROM failures")[0][0]
    assert terminal.query("SELECT DISTINCT basis FROM settlements") == [("assumed",)]


def bomb():
    packer = zlib.compressobj(wbits=31)
    return b"".join(packer.compress(bytes(10**7)) for _ in range(70)) + packer.flush()


@pytest.mark.parametrize(("kind", "cause"), [("huge", "413"), ("deep", "at most 200 deep")])
def test_a_gateway_request(terminal, provider, kind, cause):
    result = terminal.harness(
        "meter", "--budget", 1, "--", sys.executable, "-c", POST, kind, preexec_fn=within_caps
    )
    assert cause in result.err
    assert provider.requests == []


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda task: sparse(task / "data", 10**11), "200,000,000 bytes"),
        (lambda task: [(task / str(n)).touch() for n in range(10_001)], "10,000 files"),
        (lambda task: task.joinpath(*"d" * 101).mkdir(parents=True), "100 deep"),
        (lambda task: sparse(task / "task.toml", 10**11), "1,000,000 bytes"),
        (lambda task: (task / "task.toml").write_text("a = " + "[" * 900_000), "not valid TOML"),
        (lambda task: (task / "program.py").write_text("#" * 10_000_001), "10,000,000 bytes"),
    ],
    ids=["bytes", "files", "depth", "task.toml", "nested task.toml", "editable"],
)
def test_a_tasks_files(terminal, provider, spoil, cause):
    spoil(terminal.task)
    assert (result := run(terminal)).code == 2
    assert cause in result.err


def test_a_steps_output(terminal, provider):
    provider.script(ENGINEER, never_repairing(proposes(PROGRAM + "while True: print('x' * 65536)")))
    assert run(terminal).code == 0
    assert (
        "printed more than its limit of 16 MB"
        in terminal.query("SELECT detail FROM candidates WHERE lane")[0][0]
    )


def test_the_width(terminal, provider):
    provider.script(ENGINEER, ABSTAIN)
    assert (result := run(terminal, "--width", 10**12)).code == 2
    assert "1000" in result.err
    assert run(terminal, "--width", 1000, "--budget", 100).code == 0
    assert len(provider.requests) == 1000
