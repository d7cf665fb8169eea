"""Unattended multi-agent research under a hard spending cap.

The names in `__all__` are the Python API. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harness.errors import (
    BudgetExhaustedError,
    ConfigError,
    FailClosedError,
    HarnessError,
    InterruptError,
    TaskBusyError,
)

if TYPE_CHECKING:
    from harness.adapters.plugin import Adapter, Completion, HttpRequest, Prompt
    from harness.api.events import Event
    from harness.api.records import Call, Run, read_calls, read_runs
    from harness.api.research import export, resume, run
    from harness.api.session import Answer, Session, open_session
    from harness.api.table import Table, load_table
    from harness.research.export.destination import Export

__all__ = [
    "Adapter",
    "Answer",
    "BudgetExhaustedError",
    "Call",
    "Completion",
    "ConfigError",
    "Event",
    "Export",
    "FailClosedError",
    "HarnessError",
    "HttpRequest",
    "InterruptError",
    "Prompt",
    "Run",
    "Session",
    "Table",
    "TaskBusyError",
    "export",
    "load_table",
    "open_session",
    "read_calls",
    "read_runs",
    "resume",
    "run",
]

if not TYPE_CHECKING:
    # Imported on first use, since the command line starts through this module too.
    _HOMES = {
        "adapters.plugin": ("Adapter", "Completion", "HttpRequest", "Prompt"),
        "api.session": ("Answer", "Session", "open_session"),
        "api.events": ("Event",),
        "api.records": ("Call", "Run", "read_calls", "read_runs"),
        "api.research": ("export", "resume", "run"),
        "api.table": ("Table", "load_table"),
        "research.export.destination": ("Export",),
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"harness.{home}"), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
