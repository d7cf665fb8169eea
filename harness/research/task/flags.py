"""The flags that describe a task: checking them, and laying them over a task.toml or writing one."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from harness.config import problems
from harness.errors import ConfigError
from harness.research.task.file import TaskOptions, shell_text

_INDEX = re.compile(r"\[\d+\](?=:)")  # which means nothing to someone who typed a flag
_REPLACED_BY_BENCH = ("build", "score", "inputs", "stages", "cases", "direction")


def task_options(arguments: Mapping[str, Any]) -> TaskOptions:
    """Validate the task's flags among a command's arguments, by name.

    `read` is relative to the current folder, and every pattern to the task's.
    """
    flags = {name: arguments[name] for name in TaskOptions.model_fields if arguments.get(name) is not None}
    try:
        options = TaskOptions.model_validate(flags)
    except ValidationError as error:
        lines = (f"--{_INDEX.sub('', problem)}" for problem in problems(error))
        raise ConfigError("\n".join(lines)) from error
    readable = [os.path.abspath(os.path.expanduser(path)) for path in options.read]
    return options.model_copy(update={"read": readable})


def with_flags(settings: Mapping[str, Any], options: TaskOptions) -> dict[str, Any]:
    """Return task.toml's contents with the flags laid over them.

    --hide, --include and --read add to what the file says. Every other flag replaces it.
    """
    table = dict(settings)
    if options.bench and "bench" not in table:
        table = {key: value for key, value in table.items() if key not in _REPLACED_BY_BENCH}
    if options.metric and not (options.bench or "bench" in table):
        raise ConfigError("--metric names a number that the benchmark prints, so it needs --bench")
    if options.goal:
        table["goal"] = options.goal
    if options.maximize is not None:
        table["direction"] = "maximize" if options.maximize else "minimize"
    if options.edit:
        table["editable"] = options.edit
    _extend(table, "hidden", options.hide)
    _extend(table, "include", options.include)
    for name, command in (("bench", options.bench), ("test", options.test)):
        if command:
            _section(table, name)["command"] = shell_text(command) or command
    if options.metric:
        _section(table, "bench")["metric"] = options.metric
    if options.gpu:
        _section(table, "sandbox")["gpu"] = True
    if options.read:
        _extend(_section(table, "sandbox"), "read", options.read)
    return table


def as_task_toml(options: TaskOptions) -> str:
    """Write the task.toml that says what these flags say."""
    table = with_flags({}, options)
    sections = {name: value for name, value in table.items() if isinstance(value, dict)}
    blocks = [_toml_lines({key: value for key, value in table.items() if key not in sections})]
    blocks += [f"[{name}]\n{_toml_lines(section)}" for name, section in sections.items()]
    return "\n".join(filter(None, blocks))


def _toml_lines(table: Mapping[str, Any]) -> str:
    """JSON's strings, lists and booleans are TOML's too, but for one control character."""
    text = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
    return text.replace("\x7f", r"\u007f")


def _section(table: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a section to write in. One of the wrong type is left for validation to name."""
    section = table.get(name, {})
    if not isinstance(section, dict):
        return {}
    table[name] = copy = dict(section)
    return copy


def _extend(table: dict[str, Any], key: str, more: list[str]) -> None:
    if more and isinstance(table.get(key, []), list):
        table[key] = [*table.get(key, []), *more]
