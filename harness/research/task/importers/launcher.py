"""The settings that a ShinkaEvolve launcher, such as run_evo.py, would start its search with."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.script import Script
from harness.research.task.importers.script_values import UNKNOWN, Record, is_known

_PROMPT = "task_sys_msg"
_RUNNERS = ("ShinkaEvolveRunner", "EvolutionRunner", "AsyncEvolutionRunner")
_SECRET = re.compile(r"(?i)(^|_)(api_?key|key|key_id|token|secret|password)$")


@dataclass(frozen=True)
class Launch:
    settings: dict[str, Any]
    loads_a_config: bool
    """Whether it reads a YAML file itself, so that the others have no say."""


def find_launchers(folder: Path) -> list[Path]:
    if (usual := folder / "run_evo.py").is_file():
        return [usual]
    found = []
    for script in sorted(folder.glob("*.py")):
        with suppress(ConfigError):
            if re.search(r"\bEvolutionConfig\(", read_text(script)):
                found.append(script)
    return found


def read_launcher(path: Path, config: dict[str, Any], needed: Collection[str]) -> Launch:
    """`config` stands for a YAML file that only its command line names. `needed` keys must be known."""
    script = Script(path, config)
    names = script.follow()
    settings: dict[str, Any] = {}
    for record in _configs(script.records):
        if record.is_open:
            raise ConfigError(
                f"{path}:{record.line}: the arguments of {record.name} cannot be worked out without running "
                f"the script, and may hold a {_PROMPT} or job settings; write them as plain values"
            )
        for key, value in record.values.items():
            settings[key] = value if settings.get(key, value) == value else UNKNOWN
    if not script.records:  # it hands its prompt over in some other way
        for text in (value for name, value in names.items() if name.lower().endswith(_PROMPT)):
            settings[_PROMPT] = text if settings.get(_PROMPT, text) == text else UNKNOWN
    settings["environment"] = {k: v for k, v in script.environment.items() if not _SECRET.search(k)}
    for key in sorted(needed):
        if not is_known(settings.get(key)) or (key not in settings and script.has_skipped(key)):
            unknown = [name for name, value in settings["environment"].items() if not is_known(value)]
            what = f"os.environ[{unknown[0]!r}]" if key == "environment" else key
            raise ConfigError(
                f"{path}: {what} cannot be worked out without running the script; write it as a plain value, "
                "or read it from a file in the task"
            )
    known = {key: value for key, value in settings.items() if is_known(value) and value != {}}
    return Launch(known, script.loaded_yaml)


def _configs(records: list[Record]) -> list[Record]:
    """The runners and what they are given. Without a runner, every config."""
    runners = [record for record in records if record.name in _RUNNERS]
    given = [value for runner in runners for value in runner.values.values() if isinstance(value, Record)]
    for runner in runners:
        if any(runner.values.get(key) is UNKNOWN for key in ("evo_config", "job_config")):
            runner.is_open = True
    return [*runners, *given] if runners else records
