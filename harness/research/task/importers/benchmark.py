"""The importer for ECDSA.fail tasks, which are described by a benchmark.json."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from harness.config import read_text
from harness.research.task.importers.base import ImportedTask, Origin
from harness.research.task.importers.bridged_settings import bridged_settings
from harness.research.task.importers.configs import config_error

_BUILD_LIMITS = {"timeout_seconds": 3600, "memory_mb": 16_384, "disk_mb": 16_384}
_USUAL_OUTPUTS = ("target", "ops.bin", "results.tsv")


class _Manifest(BaseModel):
    """The keys of benchmark.json that we use."""

    schema_version: Literal[1] = Field(alias="schemaVersion")
    description: str
    direction: Literal["-", "+"]
    editable_paths: list[str] = Field(alias="editablePaths")
    command: list[str] = Field(alias="benchmarkCommand")
    score_path: str = Field(alias="scorePath")


def import_benchmark(folder: Path) -> ImportedTask:
    """Translate a folder that has a benchmark.json."""
    source = folder / "benchmark.json"
    try:
        manifest = _Manifest.model_validate_json(read_text(source))
    except ValidationError as error:
        raise config_error(source, error) from error
    settings = bridged_settings(
        folder,
        source=source,
        bridge="benchmark",
        bridge_options={"command": manifest.command, "score_path": manifest.score_path},
        build_limits=_BUILD_LIMITS,
        goal=manifest.description,
        editable=manifest.editable_paths,
        direction="minimize" if manifest.direction == "-" else "maximize",
        max_concurrent=1,
    )
    origin = Origin(
        tool="ECDSA.fail",
        source=source,
        evaluator=os.path.normpath(manifest.command[-1]) if manifest.command else "",
        run_outputs=[*_USUAL_OUTPUTS, manifest.score_path],
    )
    return ImportedTask(settings=settings, origin=origin)
