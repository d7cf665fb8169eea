"""What a script's calls to Python's library give, without any effect on this machine."""

import copy
import json
import os
from pathlib import Path
from typing import Any

import yaml

from harness.config import read_text
from harness.research.task.importers.reading import path_in_task
from harness.research.task.importers.script_values import (
    CHANGING_METHODS,
    CONTAINER_METHODS,
    PURE_FUNCTIONS,
    PURE_METHODS,
    UNKNOWN,
    OpenFile,
    Record,
    forget,
    is_known,
)

_LOAD_YAML = ("yaml.safe_load", "yaml.load", "yaml.full_load")
_PARSER = "ArgumentParser"


class Library:
    """It reads only files in the task. A call that it cannot answer gives UNKNOWN, or raises."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self._folder = folder
        self._config = config
        self.environment: dict[str, Any] = {}
        self.loaded_yaml = False

    def call(self, name: str, given: list[Any], named: dict[str, Any]) -> Any:
        if name in _LOAD_YAML:
            self.loaded_yaml = True
            if given[0] is UNKNOWN:
                return copy.deepcopy(self._config) or UNKNOWN
            return yaml.safe_load(self.text_of(given[0]))
        match name:
            case "dict":
                return dict(*given, **named)
            case "copy.deepcopy" | "copy.copy" if is_known(given[0]):
                return copy.deepcopy(given[0])
            case "json.load":
                return json.loads(self.text_of(given[0]))
            case "open":
                return OpenFile(Path(given[0]))
            case "argparse.ArgumentParser":
                return Record(_PARSER)
            case "os.getenv" | "os.environ.get":
                return self.variable(*given, **named)
            case "os.environ.setdefault":
                return self.environment.setdefault(given[0], self.variable(*given))
            case "os.environ.update":
                return self.environment.update(*given, **named)
            case "os.getcwd" | "pathlib.Path.cwd":
                return self._folder if name.startswith("pathlib") else str(self._folder)
            case "os.path.abspath" | "os.path.realpath":
                return os.path.normpath(self._folder / given[0])
            case "os.path.exists" | "os.path.isfile":
                return self.call_method(Path(given[0]), "exists", [], {})
        if name in PURE_FUNCTIONS and is_known([given, named]):
            return PURE_FUNCTIONS[name](*given, **named)
        return UNKNOWN

    def call_method(self, owner: Any, name: str, given: list[Any], named: dict[str, Any]) -> Any:
        if isinstance(owner, (dict, list)):
            return _call_on_container(owner, name, given, named)
        match owner, name:
            case Path(), "resolve" | "absolute":
                return Path(os.path.normpath(self._folder / owner))
            case Path(), "exists" | "is_file":
                return (self._folder / owner).exists()
            case Path(), "open":
                return OpenFile(owner)
            case Path(), "read_text":
                return self._read(OpenFile(owner))
            case OpenFile(), "read":
                return self._read(owner)
            case Record(), "add_argument" if owner.name == _PARSER:
                return _add_argument(owner, given, named)
            case Record(), "parse_args" if owner.name == _PARSER:
                return Record("arguments", values=owner.values)
        if name in PURE_METHODS.get(type(owner), ()) and is_known([given, named]):
            return getattr(owner, name)(*given, **named)
        return UNKNOWN

    def variable(self, key: str, default: Any = None) -> Any:
        """One that is set here is not read, since it could carry a secret into a prompt."""
        return self.environment.get(key, UNKNOWN if key in os.environ else default)

    def text_of(self, source: OpenFile | str) -> str:
        return read_text(self._inside(source.path)) if isinstance(source, OpenFile) else source

    def _read(self, file: OpenFile) -> str | OpenFile:
        """One that is not in the task stays unread. As UNKNOWN, another config could be taken for it."""
        return self.text_of(file) if path_in_task(self._folder, str(file.path)) else file

    def _inside(self, path: str | Path) -> Path:
        if (inside := path_in_task(self._folder, os.fspath(path))) is None:
            raise FileNotFoundError(path)
        return self._folder / inside


def _call_on_container(owner: Any, name: str, given: list[Any], named: dict[str, Any]) -> Any:
    if name == "get" and UNKNOWN in owner:
        return owner.get(given[0], UNKNOWN)
    if name in (*CONTAINER_METHODS, *CHANGING_METHODS):
        try:
            value = getattr(owner, name)(*given, **named)
        except (TypeError, ValueError, LookupError):
            pass
        else:
            return list(value) if name in ("items", "keys", "values") else value
    forget(owner)
    return UNKNOWN


def _add_argument(parser: Record, flags: list[str], named: dict[str, Any]) -> None:
    """An argument has its default, as when the script is started with none."""
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    required = named.get("required") or not (flag.startswith("-") or named.get("nargs") in ("?", "*"))
    unset = {"store_true": False, "store_false": True}.get(named.get("action", ""))
    value = UNKNOWN if required else named.get("default", unset)
    parser.values[named.get("dest") or flag.lstrip("-").replace("-", "_")] = value
