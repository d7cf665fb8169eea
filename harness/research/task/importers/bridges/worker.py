"""Starts the process in which an evaluator runs, and signs its result.

The candidate usually runs in this process too. So the bridge's modules get builtins of their own and are
taken out of `sys.modules`, and the key is read before any of the task's code is loaded.
"""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import sys
from types import ModuleType

_PACKAGE = "harness_bridge"
_PARTS = ("report", "blame", "guard", "result_files", "openevolve_score", "openevolve_run", "shinka_run")


def _load_privately(name: str) -> ModuleType:
    spec = importlib.util.find_spec(f"{_PACKAGE}.{name}")
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = dict(vars(builtins))
    spec.loader.exec_module(module)
    return module


def _set_search_path(tool: str, evaluator: str) -> None:
    """The evaluator's folder first. The stand-ins serve only a Python that lacks the tool's package."""
    bridges = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [os.path.dirname(os.path.abspath(evaluator)), *(p for p in sys.path[1:] if p != bridges)]
    if importlib.util.find_spec(tool) is None:
        sys.path.append(bridges)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), bridges)))


def main() -> None:
    given = json.loads(sys.stdin.read())
    tool, orders = given["tool"], given["orders"]
    parts = {name: _load_privately(name) for name in _PARTS}
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]
    sys.modules["__main__"] = ModuleType("__main__")
    _set_search_path(tool, orders["evaluator"])
    blame = parts["blame"].Blame(given["candidate"], given["started"])
    run = parts[f"{tool}_run"].run
    parts["report"].run_and_sign(lambda: run(orders, blame), given.pop("key"), given["descriptor"])


if __name__ == "__main__":
    main()
