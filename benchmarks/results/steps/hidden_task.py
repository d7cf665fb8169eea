"""Loading the whole of AlgoTune's task, which only the trusted steps can read."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

SETTINGS_FILE = "hidden/settings.json"
TASK_FILE = "hidden/whole_task.py"


def read_settings() -> dict[str, Any]:
    """Return `class_name`, the problems' `size`, their `count`, and whether the score `lists_times`."""
    return dict(json.loads(Path(SETTINGS_FILE).read_text()))


def load_task() -> Any:
    module = import_module(TASK_FILE.removesuffix(".py").replace("/", "."))
    return getattr(module, read_settings()["class_name"])()
