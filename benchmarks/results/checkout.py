"""Reading a checkout of AlgoTune: the sample of its tasks, and the speed-ups that it publishes."""

import ast
import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.results.steps.source import imports
from harness.errors import ConfigError

SAMPLE_SIZE = 10
_ALLOWED_IMPORTS = {*sys.stdlib_module_names, "numpy", "scipy", "AlgoTuneTasks"}


@dataclass(frozen=True, kw_only=True)
class AlgoTuneTask:
    """One task, as the checkout has it."""

    name: str
    source: str
    description: str
    size: int
    """The `n` at which its reference takes about 100 ms on AlgoTune's machine."""
    published: dict[str, float | None]
    """Each model's speed-up. None where it had no solver that was right on every input."""


def read_tasks(checkout: Path) -> list[AlgoTuneTask]:
    """List the tasks that need only NumPy and SciPy, in the order of the SHA-256 of their names.

    The sample is the start of this list, so neither a result nor a choice of ours decides it.
    """
    try:
        sizes = json.loads((checkout / "reports/generation.json").read_bytes())
        summary = json.loads((checkout / "reports/agent_summary.json").read_bytes())
        tasks = [_read_task(checkout, name, sizes[name]["n"], summary.get(name, {})) for name in sizes]
        usable = [task for task in tasks if imports(ast.parse(task.source)) <= _ALLOWED_IMPORTS]
    except (OSError, ValueError, KeyError, TypeError, SyntaxError) as error:
        raise ConfigError(f"{checkout} cannot be read as a checkout of AlgoTune: {error}") from error
    return sorted(usable, key=lambda task: hashlib.sha256(task.name.encode()).digest())


def _read_task(checkout: Path, name: str, size: int, results: dict[str, Any]) -> AlgoTuneTask:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is no name for a task")
    folder = checkout / "AlgoTuneTasks" / name
    speedups = {model: result["final_speedup"] for model, result in results.items()}
    return AlgoTuneTask(
        name=name,
        source=(folder / f"{name}.py").read_text(encoding="utf-8"),
        description=(folder / "description.txt").read_text(encoding="utf-8"),
        size=size,
        published={model: None if text == "N/A" else float(text) for model, text in speedups.items()},
    )
