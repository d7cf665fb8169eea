"""For each real CLI: a model that it knows, and that model's way to call its tools."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.formats import Tool


@dataclass(frozen=True)
class Agent:
    """A real CLI, and the tool calls that the scripted model makes to it."""

    name: str
    model: str
    shell: Callable[[str], Tool]
    read: Callable[[str], Tool]
    write: Callable[[str, str], Tool]
    headless: tuple[str, ...]
    """A user's own arguments, before the prompt."""

    @property
    def link(self):
        return f"{self.name}:{self.model}"

    def answer(self, envelope):
        """The model's reply that makes this CLI give `envelope` as its answer."""
        return Tool("StructuredOutput", envelope) if self.name == "claude" else envelope


def _codex_shell(command):
    arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000, "login": False})
    return Tool("exec", f"text(await tools.exec_command({arguments}))", "functions")


CLAUDE = Agent(
    "claude",
    "claude-sonnet-5-5",
    lambda command: Tool("Bash", {"command": command, "description": "x"}),
    lambda path: Tool("Read", {"file_path": path}),
    lambda path, text: Tool("Write", {"file_path": path, "content": text}),
    ("--model", "claude-sonnet-5-5", "-p"),
)
CODEX = Agent(
    "codex",
    "gpt-6.2-sol",
    _codex_shell,
    lambda path: _codex_shell(f"cat {path}"),
    lambda path, text: _codex_shell(f"printf {text} > {path}"),
    ("exec", "--skip-git-repo-check", "--model", "gpt-6.2-sol"),
)
GEMINI = Agent(
    "gemini",
    "gemini-3.8-flash",
    lambda command: Tool("run_shell_command", {"command": command}),
    lambda path: Tool("read_file", {"file_path": path}),
    lambda path, text: Tool("write_file", {"file_path": path, "content": text}),
    ("--skip-trust", "--model", "gemini-3.8-flash", "-p"),
)
KIMI = Agent(
    "kimi",
    "kimi-k2.6",
    lambda command: Tool("Bash", {"command": command}),
    lambda path: Tool("Read", {"path": path}),
    lambda path, text: Tool("Write", {"path": path, "content": text}),
    ("--model", "kimi-k2.6", "-p"),
)
AGENTS = [CLAUDE, CODEX, GEMINI, KIMI]
