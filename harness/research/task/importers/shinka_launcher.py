"""Reading the settings that a ShinkaEvolve launcher, such as run_evo.py, would start its search with."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.configs import YamlDocument
from harness.research.task.importers.script.config_calls import PROMPT_KEY
from harness.research.task.importers.script.interpreter import ScriptInterpreter
from harness.research.task.importers.script.values import UNKNOWN, ScriptObject, Value, is_known

_RUNNER_CLASSES = ("ShinkaEvolveRunner", "EvolutionRunner", "AsyncEvolutionRunner")
_SECRET_VARIABLE = re.compile(r"(?i)(^|_)(api_?key|key|key_id|token|secret|password)$")


@dataclass(frozen=True, kw_only=True)
class LauncherSettings:
    """What one launcher passes to ShinkaEvolve."""

    values: dict[str, object]
    """The settings that could be worked out, by key and not yet validated."""
    loads_yaml: bool
    """Whether the launcher loads a YAML file itself, in which case no other YAML config applies."""


def find_launchers(folder: Path) -> list[Path]:
    """Return run_evo.py if there is one, or else every top-level script that builds an `EvolutionConfig`."""
    usual = folder / "run_evo.py"
    if usual.is_file():
        return [usual]
    launchers = []
    for script in sorted(folder.glob("*.py")):
        with suppress(ConfigError):
            if re.search(r"\bEvolutionConfig\(", read_text(script)):
                launchers.append(script)
    return launchers


def read_launcher(
    path: Path, *, fallback_config: YamlDocument, essential_keys: Collection[str]
) -> LauncherSettings:
    """Work out a launcher's settings without running it. Raise if an essential key stays unknown.

    `fallback_config` stands for a YAML file that only the launcher's command line would name.
    """
    script = ScriptInterpreter(path, fallback_config)
    global_names = script.run()
    values = _merge_arguments(script.config_calls.objects, path)
    if not script.config_calls.objects:  # the launcher hands its prompt over in some other way
        for name, value in global_names.items():
            if name.lower().endswith(PROMPT_KEY):
                _merge(values, PROMPT_KEY, value)
    values["environment"] = {
        name: value for name, value in script.library.environment.items() if not _SECRET_VARIABLE.search(name)
    }
    for key in sorted(essential_keys):
        is_unknown = not is_known(values[key]) if key in values else script.may_have_missed(key)
        if is_unknown:
            raise ConfigError(
                f"{path}: {_describe_unknown(key, values)} cannot be worked out without running the script; "
                "write it as a plain value, or read it from a file in the task"
            )
    return LauncherSettings(
        values={key: value for key, value in values.items() if is_known(value) and value != {}},
        loads_yaml=script.library.loaded_yaml,
    )


def _merge_arguments(objects: list[ScriptObject], path: Path) -> dict[str, Value]:
    """Merge the arguments of the runners and configs in use into one table."""
    values: dict[str, Value] = {}
    for config in _objects_in_use(objects):
        if config.has_unknown_attributes or _is_runner_with_unknown_config(config):
            raise ConfigError(
                f"{path}:{config.line}: the arguments of {config.name} cannot be worked out without running "
                f"the script, and may hold a {PROMPT_KEY} or job settings; write them as plain values"
            )
        for key, value in config.attributes.items():
            _merge(values, key, value)
    return values


def _merge(values: dict[str, Value], key: str, value: Value) -> None:
    """Set a key. One that is given two different values becomes unknown."""
    values[key] = value if values.get(key, value) == value else UNKNOWN


def _objects_in_use(objects: list[ScriptObject]) -> list[ScriptObject]:
    """Return the runners and the configs passed to them. With no runner, return every config."""
    runners = [each for each in objects if each.name in _RUNNER_CLASSES]
    if not runners:
        return objects
    arguments = [value for runner in runners for value in runner.attributes.values()]
    return [*runners, *(value for value in arguments if isinstance(value, ScriptObject))]


def _is_runner_with_unknown_config(config: ScriptObject) -> bool:
    if config.name not in _RUNNER_CLASSES:
        return False
    return any(config.attributes.get(key) is UNKNOWN for key in ("evo_config", "job_config"))


def _describe_unknown(key: str, values: dict[str, Value]) -> str:
    """Name the unknown setting as the script would write it."""
    if key != "environment":
        return key
    unknown = [name for name, value in values["environment"].items() if not is_known(value)]
    return f"os.environ[{unknown[0]!r}]"
