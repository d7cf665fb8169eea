"""The records that an importer returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.research.task.file import TaskFile


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The facts about an imported task that task.toml has no key for."""

    tool: str
    """The name of the tool that the task was written for."""
    source: Path
    """The file that the settings came from, which error messages name."""
    evaluator: str
    """The path, in the task, of the script that runs and scores a candidate."""
    run_outputs: Sequence[str]
    """The paths, in the task, of the files and folders that the tool's own runs have left."""
    candidate_apart: bool = False
    """Whether the build runs on the original files, and finds the candidate's in $HARNESS_CANDIDATE."""
    short_goal: str | None = None
    """The goal without the templates that it quotes, for a request that can search the web."""


@dataclass(frozen=True, kw_only=True)
class ImportedTask:
    """Another tool's task, translated into our settings."""

    settings: TaskFile
    origin: Origin
