"""Reading a checkout of AlgoTune: the sample of its tasks, and the speed-ups that it publishes."""

import ast
import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, TypeAdapter, ValidationError

from benchmarks.results.steps.source import imports
from harness.config import problems, read_text
from harness.errors import ConfigError

SAMPLE_SIZE = 10
_ALLOWED_IMPORTS = {*sys.stdlib_module_names, "numpy", "scipy", "AlgoTuneTasks"}
_T = TypeVar("_T")


class _Size(BaseModel):
    n: PositiveInt


class _Published(BaseModel):
    final_speedup: FiniteFloat | Literal["N/A"]

    @property
    def speedup(self) -> float | None:
        return None if self.final_speedup == "N/A" else self.final_speedup


# A task's name becomes the name of a folder.
_SIZES = TypeAdapter(dict[Annotated[str, Field(pattern=r"^\w+$")], _Size])
_SUMMARY = TypeAdapter(dict[str, dict[str, _Published]])


@dataclass(frozen=True)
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
    sizes = _read_json(checkout / "reports/generation.json", _SIZES)
    summary = _read_json(checkout / "reports/agent_summary.json", _SUMMARY)
    tasks = []
    for name in sorted(sizes, key=lambda name: hashlib.sha256(name.encode()).digest()):
        folder = checkout / "AlgoTuneTasks" / name
        source = read_text(folder / f"{name}.py")
        try:
            needs = imports(ast.parse(source))
        except (SyntaxError, ValueError) as error:
            raise ConfigError(f"{folder / name}.py: {error}") from error
        if needs <= _ALLOWED_IMPORTS:
            speedups = {model: result.speedup for model, result in summary.get(name, {}).items()}
            description = read_text(folder / "description.txt")
            tasks.append(AlgoTuneTask(name, source, description, sizes[name].n, speedups))
    return tasks


def _read_json(file: Path, shape: TypeAdapter[_T]) -> _T:
    if not file.is_file():
        raise ConfigError(f"{file.parents[1]} is no checkout of AlgoTune: it has no reports/{file.name}")
    try:
        return shape.validate_json(read_text(file))
    except ValidationError as error:
        raise ConfigError(f"{file}: {problems(error)[0]}") from error
