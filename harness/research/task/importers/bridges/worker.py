"""The worker process: runs an evaluator for the supervisor, and signs the result.

The candidate usually runs in this process too. So the bridge's modules get their own copy of the builtins
and are taken out of `sys.modules`, and the signing key is read before any of the task's code is loaded.
"""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .harness_bridge.schemas import WorkerRequest

_PACKAGE = "harness_bridge"
# Every module that the worker uses, each after those that it imports.
_MODULES = (
    "json_values",
    "signed_result",
    "attribution",
    "guard",
    "result_files",
    "openevolve_score",
    "openevolve_run",
    "shinka_run",
)


def main() -> None:
    request: WorkerRequest = json.loads(sys.stdin.read())
    options = request["options"]
    modules = {name: _load_with_private_builtins(name) for name in _MODULES}
    _hide_bridge_modules()
    _set_search_path(tool_package=request["bridge"], evaluator=options["evaluator"])
    attribution = modules["attribution"].Attribution(request["candidate"], request["started_at"])
    run = modules[f"{request['bridge']}_run"].run
    modules["signed_result"].run_and_sign(
        lambda: run(options, attribution), key=request.pop("key"), descriptor=request["descriptor"]
    )


def _load_with_private_builtins(name: str) -> ModuleType:
    """Import one of the bridge's modules so that later changes to `builtins` do not reach it."""
    spec = importlib.util.find_spec(f"{_PACKAGE}.{name}")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    vars(module)["__builtins__"] = dict(vars(builtins))
    spec.loader.exec_module(module)
    return module


def _hide_bridge_modules() -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == _PACKAGE:
            del sys.modules[name]
    sys.modules["__main__"] = ModuleType("__main__")


def _set_search_path(*, tool_package: str, evaluator: str) -> None:
    """Put the evaluator's folder first. Add the stand-in packages only if this Python lacks the tool's."""
    bridges = os.path.dirname(os.path.abspath(__file__))
    evaluator_folder = os.path.dirname(os.path.abspath(evaluator))
    sys.path[:] = [evaluator_folder, *(path for path in sys.path[1:] if path != bridges)]
    if importlib.util.find_spec(tool_package) is None:
        sys.path.append(bridges)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), bridges)))


if __name__ == "__main__":
    main()
