"""Helpers for reading an evaluation's results and parsing a time limit."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any


def load_results(results_dir: str) -> dict[str, Any]:
    """Read the result files and job logs in a folder. A missing one gives its default."""
    results: dict[str, Any] = {"correct": {"correct": False}, "metrics": {}}
    for name in ("correct", "metrics"):
        with suppress(FileNotFoundError, json.JSONDecodeError):
            results[name] = json.loads(Path(results_dir, f"{name}.json").read_text())
    for stream in ("out", "err"):
        log = Path(results_dir, f"job_log.{stream}")
        results[f"std{stream}_log"] = log.read_text() if log.exists() else ""
    return results


def parse_time_to_seconds(time_str: str) -> int:
    """Convert "hours:minutes:seconds" to seconds."""
    hours, minutes, seconds = map(int, time_str.split(":"))
    return (hours * 60 + minutes) * 60 + seconds
