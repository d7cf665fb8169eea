"""Reading an ECDSA.fail task."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from harness.config import problems, read_text
from harness.errors import ConfigError
from harness.research.task.importers.reading import Origin, Reading, bridged_task


class _Manifest(BaseModel):
    schemaVersion: Literal[1]
    description: str
    direction: Literal["-", "+"]
    editablePaths: list[str]
    benchmarkCommand: list[str]
    scorePath: str


def read_benchmark(folder: Path) -> Reading:
    try:
        manifest = _Manifest.model_validate_json(read_text(source := folder / "benchmark.json"))
    except ValidationError as error:
        raise ConfigError("\n".join(f"{source}: {problem}" for problem in problems(error))) from error
    orders = {"command": manifest.benchmarkCommand, "score_path": manifest.scorePath}
    written = bridged_task(folder, "benchmark", orders, 3600)
    written["build"] |= {"memory_mb": 16_384, "disk_mb": 16_384}
    written |= {"goal": manifest.description, "editable": manifest.editablePaths, "max_concurrent": 1}
    written["direction"] = "minimize" if manifest.direction == "-" else "maximize"
    script = os.path.normpath(manifest.benchmarkCommand[-1]) if manifest.benchmarkCommand else ""
    products = ["target", "ops.bin", "results.tsv", manifest.scorePath]
    return written, Origin("ECDSA.fail", source, script, products)
