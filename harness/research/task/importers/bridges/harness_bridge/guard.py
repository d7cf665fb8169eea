"""Detecting a candidate that changes the code or the files which score it."""

from __future__ import annotations

import builtins
import io
import json
import pathlib
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from os import fsdecode, stat
from sys import _getframe
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from .attribution import Attribution
from .signed_result import NoResultError

_TOOL_PACKAGES = ("openevolve", "shinka")
_COMMON_PACKAGES = ("builtins", "io", "json", "math", "numpy", "os", "pathlib", "pickle", "random", "time")
_SCANNED_PACKAGES = (*_TOOL_PACKAGES, *_COMMON_PACKAGES)
_HARMLESS_TO_REPLACE = ("print", "input")
_WRITE_MODES = frozenset("wax+")
_NO_FILE = (0, 0)
_REAL_OPEN = open
_BUILTIN_NAMES = frozenset(vars(builtins))


class TamperGuard:
    """Watches the worker process for tampering by the candidate. Creating one installs its hooks.

    Three things are violations: assigning to an attribute of a watched module, writing to one of
    `protected_files`, and leaving a function of the candidate's in the evaluator or in a scanned package.
    The first two are refused as they happen. `check` finds the third, and fails on any of them.
    """

    def __init__(self, attribution: Attribution, protected_files: Sequence[str]) -> None:
        self._attribution = attribution
        self._violations: list[str] = []
        self._protected_files = {_file_identity(path): path for path in protected_files}
        self._evaluator_globals: dict[str, Any] = {}
        self._evaluator_functions: list[str] = []
        self._original_functions: dict[str, set[Any]] = {}
        self.open_for_writing: Callable[..., Any] = _REAL_OPEN
        """Carries out each permitted `open` for writing. A bridge may replace it."""
        self.after_tool_import: Callable[[ModuleType], None] = lambda module: None
        """Called with each module of a tool's package, before it is watched. A bridge may replace it."""
        self._watch_open()
        for module in (builtins, io, json, time):
            self._watch_module(module)
        sys.meta_path.insert(0, _ToolImportHook(self._on_tool_import))

    def run_evaluator(self, module_name: str, path: str) -> ModuleType:
        """Run the evaluator's file as a watched module of this name, and return the module."""
        with _REAL_OPEN(path, "rb") as file:
            source = file.read()
        code = compile(source, path, "exec", dont_inherit=True)
        module = ModuleType(module_name)
        sys.modules[module_name] = module
        vars(module).update(__file__=path, __builtins__=builtins)
        self._evaluator_globals = vars(module)
        self._evaluator_functions = _functions_never_rebound(code, source)
        self._watch_module(module)
        exec(code, vars(module))
        return module

    def refuse(self, violation: str) -> NoReturn:
        """Raise an error for a violation. It is also recorded, since the candidate may catch the error."""
        self._violations.append(violation)
        raise PermissionError(f"the program {violation}")

    def check(self) -> None:
        """Raise `NoResultError` if the candidate has tampered with anything."""
        self._scan_evaluator()
        self._scan_packages()
        if self._violations:
            raise NoResultError(f"the program {self._violations[0]}, so its score does not count")

    def _scan_evaluator(self) -> None:
        for name in self._evaluator_functions:
            file = _source_file(self._evaluator_globals.get(name))
            if file and self._attribution.is_candidate_code(file):
                self._violations.append(f"replaced {name} in the evaluator")

    def _scan_packages(self) -> None:
        for module_name, module in list(sys.modules.items()):
            if _package_of(module_name) not in _SCANNED_PACKAGES or not issubclass(type(module), ModuleType):
                continue
            for owner, name, function in _functions_in(module):
                if name not in _HARMLESS_TO_REPLACE and self._is_candidates_function(function, module_name):
                    self._violations.append(f"replaced {name} in {owner}")

    def _is_candidates_function(self, function: Any, module_name: str) -> bool:
        """Whether the candidate put this function in the module.

        Libraries generate functions too, so one with no file on disk counts only if it is known to be new.
        """
        file = str(_source_file(function))
        if file == self._attribution.candidate:
            return True
        originals = self._original_functions.get(module_name)
        is_new = originals is not None and function not in originals
        return is_new and self._attribution.is_candidate_code(file)

    def _on_tool_import(self, module: ModuleType) -> None:
        self.after_tool_import(module)
        self._watch_module(module)

    def _watch_module(self, module: ModuleType) -> None:
        """Refuse the candidate's assignments as they are made, since they could be undone before `check`."""
        guard = self
        # A candidate may add names and change those, as programs do so that pickle finds their classes.
        added_names: set[str] = set()
        self._original_functions[module.__name__] = {function for _, _, function in _functions_in(module)}

        class WatchedModule(ModuleType):
            def __setattr__(self, name: str, value: object) -> None:
                is_exempt = name in _HARMLESS_TO_REPLACE or name in added_names
                if not is_exempt and guard._attribution.called_by_candidate(_getframe(1)):
                    if name in vars(self) or name in _BUILTIN_NAMES or name == "__class__":
                        guard.refuse(f"replaced {name} in {self.__name__}")
                    added_names.add(name)
                super().__setattr__(name, value)

            def __reduce__(self) -> tuple[Any, ...]:
                return import_module, (self.__name__,)  # cloudpickle knows only plain modules

        module.__class__ = WatchedModule

    def _watch_open(self) -> None:
        """Replace `open` with one that refuses the candidate's writes to protected files."""
        guard = self

        # Not a function, which would become a method where a class holds it.
        class GuardedOpen:
            __name__ = "open"
            __qualname__ = "open"

            def __call__(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
                if isinstance(file, int) or _WRITE_MODES.isdisjoint(mode):
                    return _REAL_OPEN(file, mode, *args, **kwargs)
                protected = guard._protected_files.get(_file_identity(file) or _NO_FILE)
                if protected and guard._attribution.called_by_candidate(_getframe(1)):
                    guard.refuse(f"wrote to {protected}")
                return guard.open_for_writing(file, mode, *args, **kwargs)

            def __reduce__(self) -> tuple[Any, ...]:
                return getattr, (builtins, "open")

        guarded_open = GuardedOpen()
        vars(builtins)["open"] = guarded_open
        vars(io)["open"] = guarded_open
        accessor: Any = getattr(pathlib, "_normal_accessor", None)
        if getattr(accessor, "open", None) is _REAL_OPEN:  # Python 3.10's pathlib keeps its own reference
            accessor.open = guarded_open


class _ToolImportHook:
    """An import finder that reports each module imported from a tool's package, real or stand-in."""

    def __init__(self, on_import: Callable[[ModuleType], None]) -> None:
        self._on_import = on_import

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if _package_of(name) not in _TOOL_PACKAGES:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        specs = (finder.find_spec(name, path, target) for finder in finders)
        spec = next(filter(None, specs), None)
        loader: Any = spec.loader if spec else None
        if getattr(loader, "name", None) == name:  # a loader for this module alone, so it is safe to patch
            exec_module = loader.exec_module

            def exec_and_report(module: ModuleType) -> None:
                exec_module(module)
                self._on_import(module)

            loader.exec_module = exec_and_report
        return spec


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _file_identity(path: Any) -> tuple[int, int] | None:
    """Return a file's device and inode, which are the same under any of its names."""
    try:
        status = stat(fsdecode(path))
    except (OSError, TypeError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _functions_never_rebound(code: CodeType, source: bytes) -> list[str]:
    """Name the functions that an evaluator defines, less any that it may replace with the candidate's."""
    text = source.decode(errors="replace")
    names = [constant.co_name for constant in code.co_consts if isinstance(constant, CodeType)]
    rebinding = r"globals\(\)|\bglobal\b.*\b{0}\b|(?m:^\s*{0}\s*=)"
    return [name for name in names if not re.search(rebinding.format(re.escape(name)), text)]


def _functions_in(module: ModuleType) -> Iterator[tuple[str, str, Any]]:
    """Yield (owner's name, name, function) for a module, and for the classes in it from its own package."""
    package = _package_of(module.__name__)
    classes = [member for member in list(vars(module).values()) if issubclass(type(member), type)]
    own_classes = [cls for cls in classes if _package_of(str(cls.__module__)) == package]
    for owner in (module, *own_classes):
        for name, value in list(vars(owner).items()):
            if _source_file(value):
                yield owner.__name__, name, value


def _source_file(value: Any) -> str | None:
    """Return the file that a Python function, method or property was defined in. None for other values."""
    # Tested with type(), since a lazy proxy would run code to answer isinstance().
    if type(value) is property:
        value = value.fget
    elif type(value) in (classmethod, staticmethod):
        value = value.__func__
    return value.__code__.co_filename if type(value) is FunctionType else None
