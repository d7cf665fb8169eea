"""Building the settings of a task whose evaluator is run by a bridge.

Other tools' evaluators run the candidate themselves. So the whole evaluator is our build step, started by a
bridge (see `bridges/harness_bridge`), and our score step only prints the result that the bridge wrote.

The commands built here go into the scorer hash. Changing one byte of them, even the order of a bridge's
options, makes the stored scores of every imported task count as another scorer's.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.config import validate
from harness.research.task.file import Direction, TaskFile
from harness.workspace.tools import rust_installation

BRIDGES_FOLDER = Path(__file__).with_name("bridges")

# Isolated, so that the supervisor imports nothing from a folder that the candidate can write.
_ISOLATED_PYTHON = ("python", "-I", "-S", "-B", "-X", "utf8")
_START_SUPERVISOR = (
    "import os, sys; sys.path.append(os.environ['HARNESS_BRIDGES']); "
    "from harness_bridge.supervisor import main; main()"
)


def bridged_settings(
    folder: Path,
    *,
    source: Path,
    bridge: str,
    bridge_options: Mapping[str, object],
    build_limits: Mapping[str, float],
    goal: str,
    editable: Sequence[str],
    direction: Direction = "maximize",
    max_concurrent: int | None = None,
) -> TaskFile:
    """Return validated settings whose build step runs `bridge`. Errors name the file `source`.

    `bridge_options` reach the bridge as JSON, and `bridges/harness_bridge/schemas.py` describes their keys.
    `build_limits` are keys of task.toml's `[build]` table, such as `timeout_seconds`.
    """
    command = [*_ISOLATED_PYTHON, "-c", _START_SUPERVISOR, bridge, json.dumps(bridge_options)]
    document: dict[str, object] = {
        "goal": goal,
        "direction": direction,
        "editable": editable,
        "max_concurrent": max_concurrent,
        "build": {"command": command, **build_limits},
        "score": {"command": ["sh", "-c", 'cat "$HARNESS_OUT/result"']},
    }
    if (folder / "Cargo.toml").exists() or any(folder.glob("initial*.rs")):
        readable, variables = rust_installation()
        document["sandbox"] = {"read": [str(path) for path in readable], "env": variables}
    return validate(TaskFile, document, source)


def compose_goal(prompts: Sequence[str], *, evaluator: str, program: str, limits: Sequence[str] = ()) -> str:
    """Join the distinct prompts of the task's author, then our own sentences on the aim and the limits."""
    paragraphs = dict.fromkeys(prompt.strip() for prompt in prompts if prompt.strip())
    aim = " ".join([f"Raise the score that {evaluator} gives to {program}.", *limits])
    return "\n\n".join([*paragraphs, aim])
