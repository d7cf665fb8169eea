"""Starting contenders: each in a fresh folder, with a cleared environment that leads to our server."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.overhead.server import ENGINEER, Account, Server

CLIENTS = Path(__file__).with_name("clients")
HARNESS = str(Path(sys.executable).with_name("harness"))
_LITELLM_DOWNLOADS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)
_QUIET = {
    **{f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_DOWNLOADS},
    "LITELLM_TELEMETRY": "False",
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "OTEL_SDK_DISABLED": "true",
}
_READ_PROGRAM = ("cat", "program.py")
_ROUTES = {
    "engineer": ENGINEER,
    "falsifier": "crux/doubter",
    "reviewer": "dune/judge",
    "review": "dune/judge",
}
_TASK = """goal = "Lower the score."
direction = "minimize"
editable = ["program.py"]
build.command = {build}
score.command = ["sh", "-c", "echo '{{\\"valid\\": true, \\"score\\": 1}}'"]
"""


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


class Ended(NamedTuple):
    printed: str
    cpu: float
    """Seconds, with every child that it waited for."""


@dataclass
class Place:
    """One contender's folder, key and account."""

    folder: Path
    environment: dict[str, str]
    account: Account

    def start(self, *command: object) -> subprocess.Popen[bytes]:
        with (self.folder / "out").open("wb") as out, (self.folder / "err").open("wb") as err:
            return subprocess.Popen(
                [*map(str, command)],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def finish(self, process: subprocess.Popen[bytes]) -> Ended:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"{process.args!r} failed:\n{(self.folder / 'err').read_text()[-3000:]}")
        return Ended((self.folder / "out").read_text(), usage.ru_utime + usage.ru_stime)

    def run(self, *command: object) -> Ended:
        return self.finish(self.start(*command))

    def research(self, *options: object, build: Sequence[str] = _READ_PROGRAM) -> subprocess.Popen[bytes]:
        """`harness run` on a trivial task. It is refused unless `build` opens the program."""
        (task := self.folder / "task").mkdir()
        (task / "task.toml").write_text(_TASK.format(build=json.dumps(build)))
        (task / "program.py").write_text("VALUE = 0\n")
        endless = ("--budget", 10_000, "--patience", 10**6)
        return self.start(HARNESS, "run", task, "--routes", "routes.toml", *endless, "--json", *options)


@dataclass(frozen=True)
class Rig:
    server: Server
    scratch: Path
    peers: str
    """Their Python."""
    proxy: str
    """The Python that has LiteLLM's proxy."""

    def place(self, account: Account | None = None) -> Place:
        key = secrets.token_hex(8)
        (folder := self.scratch / key).mkdir()
        routes = "[routes.{}]\nchain = ['openrouter:{}']\nmax_output_tokens = 1000\n"
        (folder / "routes.toml").write_text("".join(routes.format(*route) for route in _ROUTES.items()))
        environment = {"PATH": os.defpath, "HOME": str(folder), "HARNESS_LEDGER": str(folder / "ledger")}
        environment |= {"OPENROUTER_BASE_URL": self.server.url, "OPENROUTER_API_KEY": key}
        environment["HARNESS_ENV_FILE"] = ""  # an example task would lead to the checkout's own .env
        environment["PYTHONPATH"] = str(Path(__file__).parents[2])  # for the clients' shared load
        self.server.accounts[key] = account or Account()
        return Place(folder, environment | _QUIET, self.server.accounts[key])

    def client(self, name: str, account: Account, **orders: object) -> dict[str, Any]:
        """Gives what clients/load.py prints."""
        return self.client_in(self.place(account), name, **orders)

    def client_in(self, place: Place, name: str, **orders: object) -> dict[str, Any]:
        python = sys.executable if name.startswith(("harness", "httpx")) else self.peers
        if name == "litellm_proxy":
            python = self.proxy
        ended = place.run(python, CLIENTS / f"with_{name}.py", json.dumps(orders))
        return dict(json.loads(ended.printed.splitlines()[-1]))
