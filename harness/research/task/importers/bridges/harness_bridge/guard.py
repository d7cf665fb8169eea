"""Noticing a candidate that changes the code which scores it."""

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

from .blame import Blame
from .report import NoResultError

_TOOLS = ("openevolve", "shinka")
_SCANNED = (*_TOOLS, "builtins", "io", "json", "math", "numpy", "os", "pathlib", "pickle", "random", "time")
_HARMLESS = ("print", "input")
_REAL_OPEN = open
_BUILTIN_NAMES = frozenset(vars(builtins))

Opener = Callable[..., Any]


class Guard:
    def __init__(self, blame: Blame, protected: Sequence[str]) -> None:
        """`protected` are the task's files that the candidate must not write."""
        self._blame, self._offences = blame, list[str]()
        self._protected = {_identity(path): path for path in protected}
        self._evaluator: dict[str, Any] = {}
        self._its_functions: list[str] = []
        self._first_functions: dict[str, set[Any]] = {}
        self.open_for_writing: Opener = _REAL_OPEN
        self.after_import: Callable[[ModuleType], None] = lambda module: None
        self._watch_open()
        for module in (builtins, io, json, time):
            self._watch(module)
        sys.meta_path.insert(0, _ToolFinder(self._imported))

    def run_evaluator(self, name: str, path: str) -> ModuleType:
        """Runs its file as the module `name`."""
        with _REAL_OPEN(path, "rb") as file:
            source = file.read()
        code = compile(source, path, "exec", dont_inherit=True)
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(__file__=path, __builtins__=builtins)
        self._evaluator, self._its_functions = vars(module), _fixed_functions(code, source)
        self._watch(module)
        exec(code, vars(module))
        return module

    def refuse(self, offence: str) -> NoReturn:
        """The offence is kept too, since the candidate may catch the error."""
        self._offences.append(offence)
        raise PermissionError(f"the program {offence}")

    def check(self) -> None:
        """Raises if the candidate has interfered."""
        for name in self._its_functions:
            if (file := _file_of(self._evaluator.get(name))) and self._blame.is_candidates(file):
                self._offences.append(f"replaced {name} in the evaluator")
        for module_name, module in list(sys.modules.items()):
            if module_name.partition(".")[0] not in _SCANNED or not issubclass(type(module), ModuleType):
                continue
            for owner, name, function in _functions_in(module):
                if name not in _HARMLESS and self._is_planted(function, module_name):
                    self._offences.append(f"replaced {name} in {owner}")
        if self._offences:
            raise NoResultError(f"the program {self._offences[0]}, so its score does not count")

    def _is_planted(self, function: Any, module: str) -> bool:
        """Libraries generate functions too, so one with no file counts only where we know it to be new."""
        file = str(_file_of(function))
        is_new = module in self._first_functions and function not in self._first_functions[module]
        return file == self._blame.candidate or (is_new and self._blame.is_candidates(file))

    def _imported(self, module: ModuleType) -> None:
        self.after_import(module)
        self._watch(module)

    def _watch(self, module: ModuleType) -> None:
        """Catches an assignment as it is made, since it could be undone before `check`."""
        guard, added = self, set[str]()
        self._first_functions[module.__name__] = {function for _, _, function in _functions_in(module)}

        class Watched(ModuleType):
            def __setattr__(self, name: str, value: object) -> None:
                if name not in (*_HARMLESS, *added) and guard._blame.called_by_candidate(_getframe(1)):
                    if name in vars(self) or name in _BUILTIN_NAMES or name == "__class__":
                        guard.refuse(f"replaced {name} in {self.__name__}")
                    added.add(name)  # as programs do to make their classes fit for pickle
                super().__setattr__(name, value)

            def __reduce__(self) -> tuple[Any, ...]:
                return import_module, (self.__name__,)  # cloudpickle knows only plain modules

        module.__class__ = Watched

    def _watch_open(self) -> None:
        guard = self

        # Not a function, which would become a method where a class holds it.
        class Open:
            __name__ = __qualname__ = "open"

            def __call__(self, file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
                if isinstance(file, int) or not set(mode) & set("wax+"):
                    return _REAL_OPEN(file, mode, *more, **options)
                name = guard._protected.get(_identity(file) or (0, 0))
                if name and guard._blame.called_by_candidate(_getframe(1)):
                    guard.refuse(f"wrote to {name}")
                return guard.open_for_writing(file, mode, *more, **options)

            def __reduce__(self) -> tuple[Any, ...]:
                return getattr, (builtins, "open")

        vars(builtins)["open"] = vars(io)["open"] = Open()
        accessor: Any = getattr(pathlib, "_normal_accessor", None)
        if getattr(accessor, "open", None) is _REAL_OPEN:  # Python 3.10 keeps its own
            accessor.open = Open()


class _ToolFinder:
    """Calls back once a module of either tool has been imported, whether the real one or a stand-in."""

    def __init__(self, imported: Callable[[ModuleType], None]) -> None:
        self._imported = imported

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _TOOLS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name:  # a loader for this module alone
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self._imported(module)

            loader.exec_module = execute_and_tell
        return spec


def _identity(path: Any) -> tuple[int, int] | None:
    try:
        status = stat(fsdecode(path))
    except (OSError, TypeError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _fixed_functions(code: CodeType, source: bytes) -> list[str]:
    """The functions that an evaluator defines, less any that it may itself replace with the candidate's."""
    text = source.decode(errors="replace")
    names = [constant.co_name for constant in code.co_consts if isinstance(constant, CodeType)]
    rebinding = r"globals\(\)|\bglobal\b.*\b{0}\b|(?m:^\s*{0}\s*=)"
    return [name for name in names if not re.search(rebinding.format(re.escape(name)), text)]


def _functions_in(module: ModuleType) -> Iterator[tuple[str, str, Any]]:
    """Its functions and those of its package's classes, each after its owner's name and its own."""
    package, members = module.__name__.partition(".")[0], list(vars(module).values())
    classes = [member for member in members if issubclass(type(member), type)]
    for owner in (module, *(c for c in classes if str(c.__module__).partition(".")[0] == package)):
        for name, value in list(vars(owner).items()):
            if _file_of(value):
                yield owner.__name__, name, value


def _file_of(value: Any) -> str | None:
    # By type(), since a lazy proxy would run code to answer isinstance().
    if type(value) is property:
        value = value.fget
    elif type(value) in (classmethod, staticmethod):
        value = value.__func__
    return value.__code__.co_filename if type(value) is FunctionType else None
