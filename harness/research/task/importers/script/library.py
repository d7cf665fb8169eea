"""Simulating a script's calls to Python's library, without any effect on this machine."""

import copy
import inspect
import json
import os
import textwrap
from collections.abc import Callable
from pathlib import Path

import yaml

from harness.config import read_text
from harness.research.task.importers.configs import YamlDocument
from harness.research.task.importers.script.values import (
    UNKNOWN,
    Keywords,
    OpenFile,
    ScriptObject,
    Value,
    is_known,
    mark_unknown,
)
from harness.research.task.importers.task_paths import path_in_task

MUTATING_METHODS = ("update", "setdefault", "pop", "append", "extend", "insert")
_READING_METHODS = ("get", "items", "keys", "values", "copy")
_ARGUMENT_PARSER = "ArgumentParser"
_MAX_RANGE_LENGTH = 10_000


def _bounded_range(*args: int) -> Value:
    numbers = range(*args)
    return list(numbers) if len(numbers) < _MAX_RANGE_LENGTH else UNKNOWN


# These have no side effects, so they are really called when all of their arguments are known.
_PURE_BUILTINS = (str, int, float, bool, list, tuple, len, min, max, sum, sorted, round, repr)
_PURE_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{function.__name__: function for function in _PURE_BUILTINS},
    "enumerate": lambda *args: list(enumerate(*args)),
    "zip": lambda *args: list(zip(*args, strict=False)),
    "range": _bounded_range,
    "os.path.join": os.path.join,
    "os.path.dirname": os.path.dirname,
    "os.path.basename": os.path.basename,
    "os.path.normpath": os.path.normpath,
    "pathlib.Path": Path,
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
    "json.dumps": json.dumps,
    "json.loads": json.loads,
}
_PURE_METHODS: dict[type, tuple[str, ...]] = {
    str: (
        "format",
        "join",
        "replace",
        "strip",
        "lstrip",
        "rstrip",
        "lower",
        "upper",
        "title",
        "split",
        "splitlines",
        "startswith",
        "endswith",
        "removeprefix",
        "removesuffix",
    ),
    type(Path()): ("joinpath", "with_name", "with_suffix", "as_posix"),
}


class SimulatedLibrary:
    """The library functions that launchers commonly call, as if run from the task's folder.

    Only files in the task are read. A call that cannot be answered returns `UNKNOWN`, or raises an error
    that the evaluator of expressions turns into `UNKNOWN`.
    """

    def __init__(self, folder: Path, fallback_config: YamlDocument) -> None:
        self._folder = folder
        self._fallback_config = fallback_config
        self.environment: dict[str, Value] = {}
        """The environment variables that the script has set."""
        self.loaded_yaml = False

    def call_function(self, name: str, args: list[Value], kwargs: Keywords) -> Value:
        """Return the result of calling the function with this dotted name."""
        match name:
            case "yaml.safe_load" | "yaml.load" | "yaml.full_load":
                self.loaded_yaml = True
                return self._load_yaml(args[0])
            case "dict":
                return dict(*args, **kwargs)
            case "copy.deepcopy" | "copy.copy" if is_known(args[0]):
                return copy.deepcopy(args[0])
            case "json.load":
                return json.loads(self.text_of(args[0]))
            case "open":
                return OpenFile(Path(args[0]))
            case "argparse.ArgumentParser":
                return ScriptObject(_ARGUMENT_PARSER)
            case "os.getenv" | "os.environ.get":
                return self.getenv(*args, **kwargs)
            case "os.environ.setdefault":
                return self.environment.setdefault(args[0], self.getenv(*args))
            case "os.environ.update":
                self.environment.update(*args, **kwargs)
                return None
            case "os.getcwd":
                return str(self._folder)
            case "pathlib.Path.cwd":
                return self._folder
            case "os.path.abspath" | "os.path.realpath":
                return os.path.normpath(self._folder / args[0])
            case "os.path.exists" | "os.path.isfile":
                return (self._folder / Path(args[0])).exists()
        if name in _PURE_FUNCTIONS and is_known([args, kwargs]):
            return _PURE_FUNCTIONS[name](*args, **kwargs)
        return UNKNOWN

    def call_method(self, owner: Value, name: str, args: list[Value], kwargs: Keywords) -> Value:
        """Return the result of calling a method of `owner`."""
        if isinstance(owner, (dict, list)):
            return _call_container_method(owner, name, args, kwargs)
        match owner, name:
            case Path(), "resolve" | "absolute":
                return Path(os.path.normpath(self._folder / owner))
            case Path(), "exists" | "is_file":
                return (self._folder / owner).exists()
            case Path(), "open":
                return OpenFile(owner)
            case Path(), "read_text":
                return self._read_if_in_task(OpenFile(owner))
            case OpenFile(), "read":
                return self._read_if_in_task(owner)
            case ScriptObject(), "add_argument" if owner.name == _ARGUMENT_PARSER:
                _add_argument(owner, args, kwargs)
                return None
            case ScriptObject(), "parse_args" if owner.name == _ARGUMENT_PARSER:
                return ScriptObject("arguments", attributes=owner.attributes)
        if name in _PURE_METHODS.get(type(owner), ()) and is_known([args, kwargs]):
            return getattr(owner, name)(*args, **kwargs)
        return UNKNOWN

    def getenv(self, key: str, default: Value = None) -> Value:
        """Return an environment variable as the script has set it.

        A variable that is set in our own process is unknown, since it could carry a secret into a prompt.
        """
        return self.environment.get(key, UNKNOWN if key in os.environ else default)

    def text_of(self, source: OpenFile | str) -> str:
        """Return the text of an open file, or `source` itself if it is text. Raise for a file outside."""
        if not isinstance(source, OpenFile):
            return source
        relative = path_in_task(self._folder, os.fspath(source.path))
        if relative is None:
            raise FileNotFoundError(source.path)
        return read_text(self._folder / relative)

    def _load_yaml(self, source: Value) -> Value:
        """Parse a YAML file or text. For an unknown source, return the fallback config."""
        if source is UNKNOWN:
            return copy.deepcopy(self._fallback_config) or UNKNOWN
        return yaml.safe_load(self.text_of(source))

    def _read_if_in_task(self, file: OpenFile) -> str | OpenFile:
        """Return a file's text, or the unread file if it is outside the task.

        Returning `UNKNOWN` would let `_load_yaml` take the fallback config for that file.
        """
        return self.text_of(file) if path_in_task(self._folder, str(file.path)) else file


def _call_container_method(container: Value, name: str, args: list[Value], kwargs: Keywords) -> Value:
    """Call a method of a dict or a list. After a call that cannot be made, the contents are unknown."""
    if name == "get" and UNKNOWN in container:
        return container.get(args[0], UNKNOWN)
    if name in (*_READING_METHODS, *MUTATING_METHODS):
        try:
            result = getattr(container, name)(*args, **kwargs)
        except (TypeError, ValueError, LookupError):
            pass
        else:
            return list(result) if name in ("items", "keys", "values") else result
    mark_unknown(container)
    return UNKNOWN


def _add_argument(parser: ScriptObject, flags: list[str], kwargs: Keywords) -> None:
    """Give an argparse argument the value that it has when the script is started with no arguments."""
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    is_required = kwargs.get("required") or not (flag.startswith("-") or kwargs.get("nargs") in ("?", "*"))
    implied_default = {"store_true": False, "store_false": True}.get(kwargs.get("action", ""))
    attribute = kwargs.get("dest") or flag.lstrip("-").replace("-", "_")
    parser.attributes[attribute] = UNKNOWN if is_required else kwargs.get("default", implied_default)
