"""Real servers on loopback, with a context of 4,096 tokens by default and the names of routes/local.toml."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from harness.paths import SHIPPED
from harness.routing.table import load_table
from tests.support.terminal import wait_until

NAMES = [route.chain[0].model for route in load_table(SHIPPED / "routes/local.toml", {}).routes.values()]
TOOL_USER = "tool-user"
"""The same model, under a template that has tools."""


@contextmanager
def llama_cpp(home):
    """Run llama.cpp's server, and yield its base URL."""
    presets = f"[*]\nmodel = {_weights()}\nctx-size = 4096\nparallel = 1\ntemp = 0\n"
    presets += "".join(f"[{name}]\n" for name in NAMES)
    presets += f"[{TOOL_USER}]\nthreads = 1\nchat-template-file = {Path(__file__).with_name('tools.jinja')}\n"
    (home / "models.ini").write_text(presets)
    port = _free_port()
    address = ["--host", "127.0.0.1", "--port", str(port)]
    command = [_program("llama-server"), "--offline", *address, "--models-preset", "models.ini"]
    with _serving(command, home, {}, port) as url:
        yield url


@contextmanager
def ollama(home, program="ollama", context=4096, threads=0):
    """Run Ollama, and yield its base URL."""
    parameters = f"PARAMETER temperature 0\nPARAMETER num_thread {threads}\n"  # with 0, Ollama chooses
    (home / "Modelfile").write_text(f"FROM {_weights()}\n{parameters}")
    program = _program(program)
    port = _free_port()
    with socket.socket() as closed:  # as its proxy, so that it can reach nothing
        closed.bind(("127.0.0.1", 0))
        variables = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        variables |= {
            "HTTPS_PROXY": f"127.0.0.1:{closed.getsockname()[1]}",
            "OLLAMA_CONTEXT_LENGTH": str(context),
        }
        with _serving([program, "serve"], home, variables, port) as url:
            for name in NAMES:
                subprocess.run(
                    [program, "create", name], cwd=home, env=variables, check=True, capture_output=True
                )
            add_to_ollama(url, TOOL_USER, Path(__file__).with_name("tools.gotmpl").read_text())
            yield url


def add_to_ollama(url, name, template):
    """Serve the same weights under another template."""
    model = {"model": name, "from": NAMES[0], "template": template, "parameters": {"num_thread": 1}}
    address = url.removesuffix("v1") + "api/create"
    httpx.post(address, json=model | {"stream": False}, trust_env=False).raise_for_status()


def _weights():
    weights = SHIPPED / ".cache" / "smollm2-360m-q8.gguf"
    if not weights.exists():
        from tests.llama.weights import write_gguf  # late, since its libraries are slow to load

        weights.parent.mkdir(exist_ok=True)
        partial = weights.with_suffix(".partial")
        write_gguf(partial)
        partial.rename(weights)
    return weights


def _program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH: see docs/development.md")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def _serving(command, home, variables, port):
    def is_up():
        assert process.poll() is None, (home / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/models", trust_env=False).is_success
        return False

    url = f"http://127.0.0.1:{port}/v1"
    environment = {"HOME": str(home), **variables}
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=home, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_until(is_up, 300)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
