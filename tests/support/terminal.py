"""A user at a terminal: a small task, a route table, and the real command in a clean environment."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import psutil

from tests.support.dispatch import environment_for, query, table_text
from tests.support.fork_server import run_forked
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, envelope

# It must double numbers. The scorer tries 1 to 5, and takes `COST` as the score.
PROGRAM = """\
import json, os
COST = 100
def double(n):
    return n + n
numbers = json.load(open(os.environ["HARNESS_IN"] + "/numbers"))
with open(os.environ["HARNESS_OUT"] + "/r", "w") as out:
    json.dump({"cost": COST, "doubled": [double(n) for n in numbers]}, out)
"""
INPUTS = """\
import json, os
cases = [int(case) for case in json.load(open(os.environ["HARNESS_CASES"]))]
json.dump([1, 2, 3, 4, 5, *cases], open(os.environ["HARNESS_IN"] + "/numbers", "w"))
"""
SCORER = """\
import json, os
numbers = json.load(open(os.environ["HARNESS_IN"] + "/numbers"))
result = json.load(open(os.environ["HARNESS_OUT"] + "/r"))
valid = result["doubled"] == [2 * n for n in numbers]
score = result["cost"]
print(json.dumps({"valid": valid, "score": score, "metrics": {"size": 7}, "feedback": f"checked {numbers}"}))
"""
TASK = """\
goal = "Lower the cost."
direction = "minimize"
editable = ["program.py"]
hidden = ["holdout/"]
cases = 'An integer, such as "99".'
confirm_seconds = 0.001
[inputs]
command = ["python", "-S", "inputs.py"]
[build]
command = ["python", "-S", "program.py"]
timeout_seconds = 30
[score]
command = ["python", "-S", "score.py"]
"""
SECRET = "the-hidden-answer"


def write_task(folder, **replaced):
    files = {"task.toml": TASK, "program.py": PROGRAM, "inputs.py": INPUTS, "score.py": SCORER}
    for name, text in (files | {"holdout/answer": SECRET} | replaced).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def proposes(program, path="program.py"):
    return envelope("propose", edits=[{"path": path, "old": "", "new": program}])


def costing(cost, double="n + n"):
    return proposes(PROGRAM.replace("COST = 100", f"COST = {cost}").replace("n + n", double))


def never_repairing(*replies):
    """An engineer that gives these in turn, and gives up when it is asked for a repair."""
    left = iter(replies)
    return lambda request: ABSTAIN if "Your first try failed" in prompt_of(request) else next(left)


def one_better(request):
    """An engineer whose answer depends on nothing but the program that it is shown."""
    return costing(int(re.search(r"COST = (\d+)", prompt_of(request))[1]) - 1)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _checked(code, out, err):
    assert "Traceback (most recent call last):\n" not in err.partition("harness:")[0], err
    return Result(code, out, err)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def read_to_the_end(screen):
    """Return all that is written to a pseudo-terminal until its other end closes."""
    output = b""
    with suppress(OSError):
        while chunk := os.read(screen, 65536):
            output += chunk
    os.close(screen)
    return output


def sleeper():
    """A command that no other test runs."""
    return f"sleep 600.{secrets.randbelow(10**9)}"


def processes_with(marker):
    """Those alive whose command line holds it."""
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if marker in " ".join(process.info["cmdline"] or ())]


class Terminal:
    patience = 300

    def __init__(self, home, provider):
        self.home = home
        self.ledger = home / "ledger"
        self.routes = home / "routes.toml"
        self.task = write_task(home / "my tâsk")
        self.routes.write_text(table_text())
        self.environment = {"PATH": os.defpath, "HOME": str(home), "HARNESS_LEDGER": str(self.ledger)}
        self.environment["HARNESS_ENV_FILE"] = ""  # an example task would lead to the checkout's own .env
        self.environment |= environment_for(provider)
        self.project = home / "project"
        self.project.mkdir()
        self._started = []

    def start(self, *arguments, under=(), **options):
        command = [*under, sys.executable, "-m", "harness", *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.home} | options
        options.setdefault("stdin", subprocess.DEVNULL)
        self._started.append(process := subprocess.Popen(command, env=self.environment, text=True, **options))
        return process

    def close(self):
        """Kill what is still running. A run whose test has failed would wait hours for its provider."""
        for process in self._started:
            process.kill()
            process.wait()

    def finish(self, process):
        out, err = process.communicate(timeout=self.patience)
        return _checked(process.returncode, out, err)

    def harness(self, *arguments, **options):
        """Run a command to its end: as a fork, unless it needs what only a new process can have."""
        if sys.platform == "linux" and options.keys() <= {"cwd"}:
            words, folder = [*map(str, arguments)], options.get("cwd", self.home)
            if ended := run_forked(words, self.environment, folder, self.patience):
                return _checked(*ended)
        return self.finish(self.start(*arguments, **options))

    def start_run(self, *extra, **limits):
        return self.start(*self._run_arguments(*extra, **limits))

    def run(self, *extra, **limits):
        return self.harness(*self._run_arguments(*extra, **limits))

    def _run_arguments(self, *extra, generations=1, width=1, budget=10):
        limits = ("--budget", budget, "--generations", generations, "--width", width)
        return ("run", self.task, "--routes", self.routes, *limits, "--json", *extra)

    def resume(self, *extra):
        return self.harness("resume", "--json", *extra)

    def schedule(self, verb, *extra, budget=10, every="30m"):
        """The arguments of `schedule install` or `schedule run`."""
        limits = ("--every", every, "--budget", budget, "--generations", 1, "--width", 1)
        return ("schedule", verb, self.task, "--routes", self.routes, *limits, *extra)

    @property
    def schedule_status(self):
        return self.harness("schedule", "status", "--json").json["schedules"][0]

    def write_keys(self):
        names = [name for name in self.environment if name.startswith("OPENROUTER")]
        (file := self.home / ".env").write_text(
            "".join(f"{name}={self.environment[name]}\n" for name in names)
        )
        file.chmod(0o600)

    def delegate(self, route, *extra, **options):
        return self.harness("delegate", route, "--routes", self.routes, "--json", *extra, **options)

    @property
    def spent(self):
        return Decimal(self.query("SELECT coalesce(sum(cost_nanos), 0) FROM settlements")[0][0]) / 10**9

    def change(self, name, old, new):
        text = (self.task / name).read_text()
        assert old in text
        (self.task / name).write_text(text.replace(old, new))

    def query(self, sql):
        return query(self.ledger, sql)

    @property
    def fates(self):
        query = "SELECT status FROM candidates WHERE status != 'baseline' ORDER BY rowid"
        return [fate for (fate,) in self.query(query)]
