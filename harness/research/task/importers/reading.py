"""What a reader of another tool's task gives, and the parts of it that all readers share."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import ConfigError
from harness.workspace.toolchain import rust_installation

BRIDGES = Path(__file__).with_name("bridges")
_SUPERVISE = (
    "import os, sys; sys.path.append(os.environ['HARNESS_BRIDGES']); "
    "from harness_bridge.supervisor import main; main()"
)
_NO_PROGRAMS = (".bak", ".orig", ".old", ".pyc", ".swp", ".tmp")


@dataclass(frozen=True)
class Origin:
    tool: str
    source: Path
    evaluator: str
    products: Sequence[str]
    """The files and folders that that tool's runs have left, by their path in the task."""
    candidate_apart: bool = False
    """Whether the build runs on the original files, and finds the candidate's in $HARNESS_CANDIDATE."""
    short_goal: str | None = None
    """The goal without the templates that it quotes, for a request that can search the web."""


Reading = tuple[dict[str, Any], Origin]


def bridged_task(folder: Path, bridge: str, orders: dict[str, Any], seconds: float) -> dict[str, Any]:
    """The settings that run a bridge with these orders."""
    # Isolated, so that the supervisor imports nothing from a folder that the candidate can write.
    command = ["python", "-I", "-S", "-B", "-X", "utf8", "-c", _SUPERVISE, bridge, json.dumps(orders)]
    written: dict[str, Any] = {
        "direction": "maximize",
        "build": {"command": command, "timeout_seconds": seconds},
        "score": {"command": ["sh", "-c", 'cat "$HARNESS_OUT/result"']},
    }
    if (folder / "Cargo.toml").exists() or any(folder.glob("initial*.rs")):
        readable, homes = rust_installation()
        written["sandbox"] = {"read": [*map(str, readable)], "env": homes}
    return written


def goal_of(prompts: Sequence[str], evaluator: str, program: str, *limits: str) -> str:
    aim = " ".join([f"Raise the score that {evaluator} gives to {program}.", *limits])
    return "\n\n".join([*dict.fromkeys(filter(None, map(str.strip, prompts))), aim])


def first_program(folder: Path, stem: str, suffix: str) -> str:
    """The one file of that stem. Among several, the one with the suffix that the tool would choose."""
    names = sorted(
        path.name
        for path in folder.glob(f"{stem}.*")
        if path.stem == stem and path.is_file() and not path.name.endswith((*_NO_PROGRAMS, "~"))
    )
    if stem + suffix in names:
        return stem + suffix
    if len(names) != 1:
        raise ConfigError(
            f"{folder}: there must be one {stem}.*, and there are {len(names)}: {', '.join(names)}"
        )
    return names[0]


def path_in_task(folder: Path, written: str) -> str | None:
    """A path from a config, if it leads into the task. Those tools are often started from a folder above."""
    if "\0" in written:
        return None
    for start in (folder, *folder.parents):
        path = Path(os.path.normpath(start / written))
        if folder in path.parents and os.path.exists(path):
            return path.relative_to(folder).as_posix()
    return None
