"""Collecting a ShinkaEvolve task's settings from its launcher scripts and YAML configs."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from harness.config import Count, Seconds
from harness.errors import ConfigError
from harness.research.task.chosen_python import chosen_python
from harness.research.task.importers.configs import (
    ConfigSection,
    YamlDocument,
    find_configs,
    require_agreement,
)
from harness.research.task.importers.shinka_launcher import find_launchers, read_launcher
from harness.research.task.importers.task_paths import find_initial_program, path_in_task

_SECTIONS = ("evo", "evo_config", "job", "job_config", "distributed_job_config")
_DATABASE_SECTIONS = ("db", "db_config")
_PYTHON_ENVIRONMENT_KEYS = ("conda_env", "activate_script", "python_executable", "image", "modules")
_INLINE_CODE_KEYS = ("init_program_str", "evaluate_str")


def _parse_duration(duration: object) -> object:
    """Convert "[days-]hours:minutes:seconds" to seconds."""
    if not isinstance(duration, str):
        return duration  # YAML itself reads an unquoted 1:00:00 as seconds
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", duration)
    if not match:
        raise ValueError('must be hours, minutes and seconds, as in "00:05:00"')
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


class ShinkaConfig(ConfigSection):
    """The ShinkaEvolve settings that we use, whichever section each one comes from."""

    task_sys_msg: str = ""
    use_text_feedback: bool = False
    init_program_path: str = ""
    eval_program_path: str = "evaluate.py"
    extra_cmd_args: dict[str, Any] = {}
    time: Annotated[Seconds, BeforeValidator(_parse_duration)] = 600
    numeric_threads_per_job: int | None = None
    eval_verbose: bool = True
    environment: dict[str, str] = {}
    """The variables that the launcher sets, which its evaluations inherit."""
    max_evaluation_jobs: Count = 4
    results_dir: str = ""
    db_path: str = ""


# These keys do not affect the score or the prompts, so configs may differ in them or leave them unknown.
_INCIDENTAL_KEYS = {"max_evaluation_jobs", "results_dir", "db_path", "eval_verbose"}
_ESSENTIAL_KEYS = {
    *ShinkaConfig.model_fields,
    *_PYTHON_ENVIRONMENT_KEYS,
    *_INLINE_CODE_KEYS,
} - _INCIDENTAL_KEYS


def find_shinka_configs(folder: Path) -> dict[Path, ShinkaConfig]:
    """Return the settings of each way to start the task, by the file that they come from.

    There is one entry for each launcher or, with no launcher, one for a YAML config. Raises if the files
    disagree on an essential key.
    """
    documents = find_configs(folder, stem="shinka", known_keys=_SECTIONS) or {folder: {}}
    launchers: list[Path | None] = [*find_launchers(folder)]
    configs = {}
    for launcher in launchers or [None]:
        by_yaml_file = {
            file: _combine(folder, launcher=launcher, yaml_file=file, document=document)
            for file, document in documents.items()
        }
        _require_agreement(by_yaml_file, "copy the one to use to shinka.yaml in the task's folder")
        yaml_file = least_parallel(by_yaml_file)
        configs[launcher or yaml_file] = by_yaml_file[yaml_file]
    _require_agreement(configs, "copy the one to use to run_evo.py")
    return configs


def least_parallel(configs: dict[Path, ShinkaConfig]) -> Path:
    """Return the file whose settings run the fewest evaluations at once."""
    return min(configs, key=lambda file: configs[file].max_evaluation_jobs)


def _require_agreement(configs: dict[Path, ShinkaConfig], advice: str) -> None:
    settings_by_file = {file: config.model_dump(exclude=_INCIDENTAL_KEYS) for file, config in configs.items()}
    require_agreement(settings_by_file, advice)


def _combine(folder: Path, *, launcher: Path | None, yaml_file: Path, document: YamlDocument) -> ShinkaConfig:
    """Merge one YAML config with one launcher, whose own settings take precedence."""
    if launcher is None:
        return _validate(_flatten(document, yaml_file), folder=folder, source=yaml_file)
    launch = read_launcher(launcher, fallback_config=document, essential_keys=_ESSENTIAL_KEYS)
    values = launch.values if launch.loads_yaml else _flatten(document, yaml_file) | launch.values
    return _validate(values, folder=folder, source=launcher if launch.values else yaml_file)


def _flatten(document: YamlDocument, source: Path) -> dict[str, object]:
    """Merge a config's sections into one table. No key that we use is in two of them."""
    values: dict[str, object] = {"max_evaluation_jobs": document.get("max_evaluation_jobs")}
    for section in (*_SECTIONS, *_DATABASE_SECTIONS):
        table = document.get(section) or {}
        if not isinstance(table, dict):
            raise ConfigError(f"{source}: {section}: must be a table of keys")
        values.update(table)
    is_for_hydra = "defaults" in document or "distributed_job_config" in document
    if is_for_hydra:
        for key in sorted(_ESSENTIAL_KEYS & values.keys()):
            if "${" in str(values[key]):
                raise ConfigError(f"{source}: {key}: Hydra's ${{...}} is not filled in here; write the value")
    return values


def _validate(values: dict[str, object], *, folder: Path, source: Path) -> ShinkaConfig:
    """Validate the settings, and make the paths of the program and the evaluator relative to the task."""
    _refuse_unsupported_keys(values, source)
    table = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
    config = ShinkaConfig.read(table, source)
    program = config.init_program_path or find_initial_program(folder, stem="initial", preferred_suffix=".py")
    # Hydra's wrapper only calls the task's own evaluator.
    evaluator = re.sub(r".*\beval_hydra\.py$", "evaluate.py", config.eval_program_path)
    relative_paths = {}
    for key, path in {"init_program_path": program, "eval_program_path": evaluator}.items():
        relative = path_in_task(folder, path)
        if not (relative and (folder / relative).is_file()):
            raise ConfigError(
                f"{source}: {key}: {path!r} is no file in {folder}; move it there, or correct it"
            )
        relative_paths[key] = relative
    return config.model_copy(update=relative_paths)


def _refuse_unsupported_keys(values: dict[str, object], source: Path) -> None:
    for key in _INLINE_CODE_KEYS:
        if values.get(key):
            raise ConfigError(
                f"{source}: {key}: save that text as a file in the task, and give its path instead"
            )
    for key in _PYTHON_ENVIRONMENT_KEYS:
        if values.get(key) and not chosen_python():
            raise ConfigError(
                f"{source}: {key}: evaluations run in our sandbox, which does not enter that environment; "
                "set HARNESS_PYTHON to a Python that has its packages"
            )
