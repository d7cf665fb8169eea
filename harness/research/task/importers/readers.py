"""Another tool's task, as the task.toml that it amounts to.

Their evaluators run the candidate themselves, so the whole of one is our build step.
"""

import re
from collections.abc import Callable
from pathlib import Path

from harness.files import File
from harness.research.task.importers.benchmark import read_benchmark
from harness.research.task.importers.openevolve import read_openevolve
from harness.research.task.importers.reading import BRIDGES, Origin, Reading
from harness.research.task.importers.shinka import read_shinka

__all__ = ["BRIDGES", "READERS", "Origin", "without_keys"]

READERS: dict[str, Callable[[Path], Reading]] = {
    "OpenEvolve": read_openevolve,
    "ShinkaEvolve": read_shinka,
    "ECDSA.fail": read_benchmark,
}
_A_WRITTEN_KEY = re.compile(rb"(?i)(api_key[\"']?\s*:\s*[\"']?)[\w.-]{12,}")


def without_keys(path: str, file: File) -> File:
    """A file with any `api_key` blanked. Those tools take keys in configs that a candidate could read."""
    is_config = path.endswith((".yaml", ".yml"))
    return File(_A_WRITTEN_KEY.sub(rb"\1removed", file.content)) if is_config else file
