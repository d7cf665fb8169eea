"""Reading a ShinkaEvolve task."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from harness.config import Count, Seconds
from harness.errors import ConfigError
from harness.research.task.importers.configs import Section, find_configs, require_agreement, without_api_keys
from harness.research.task.importers.launcher import Launch, find_launchers, read_launcher
from harness.research.task.importers.products import find_products
from harness.research.task.importers.reading import (
    Origin,
    Reading,
    bridged_task,
    first_program,
    goal_of,
    path_in_task,
)

_SECTIONS = ("evo", "evo_config", "job", "job_config", "distributed_job_config")
_CHOOSE_A_PYTHON = ("conda_env", "activate_script", "python_executable", "image", "modules")
_GIVEN_AS_TEXT = ("init_program_str", "evaluate_str")
_RETRIES = 3


def _in_seconds(time: object) -> object:
    if not isinstance(time, str):
        return time  # YAML itself reads 1:00:00 as seconds
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", time)):
        raise ValueError('must be hours, minutes and seconds, as in "00:05:00"')
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


class _Settings(Section):
    task_sys_msg: str = ""
    use_text_feedback: bool = False
    init_program_path: str = ""
    eval_program_path: str = "evaluate.py"
    extra_cmd_args: dict[str, Any] = {}
    time: Annotated[Seconds, BeforeValidator(_in_seconds)] = 600
    numeric_threads_per_job: int | None = None
    eval_verbose: bool = True
    environment: dict[str, str] = {}
    """The variables that the launcher sets, which its evaluations inherit."""
    max_evaluation_jobs: Count = 4
    results_dir: str = ""
    db_path: str = ""


_MAY_DIFFER = {"max_evaluation_jobs", "results_dir", "db_path", "eval_verbose"}
_NEEDED = (set(_Settings.model_fields) - _MAY_DIFFER) | {*_CHOOSE_A_PYTHON, *_GIVEN_AS_TEXT}


def read_shinka(folder: Path) -> Reading:
    ways = _ways_to_launch(folder)
    source = min(ways, key=lambda file: ways[file].max_evaluation_jobs)
    settings = ways[source]
    program = settings.init_program_path
    evaluator = settings.eval_program_path
    cores = os.cpu_count() or 1
    orders = {
        "evaluator": evaluator,
        "program": program,
        "placed_as": f"gen_1/main{Path(program).suffix}",
        "arguments": [
            word
            for key, value in without_api_keys(settings.extra_cmd_args).items()
            for word in (f"--{key}", _moved(value, folder))
        ],
        "environment": {
            **{name: _moved(value, folder) for name, value in settings.environment.items()},
            "SHINKA_EVAL_VERBOSE": str(int(settings.eval_verbose)),
            "PYTHONUNBUFFERED": "1",
        },
        "threads": None if (threads := settings.numeric_threads_per_job) is None else max(1, threads),
        "jobs": settings.max_evaluation_jobs,
        "retries": _RETRIES,
        "text_feedback": settings.use_text_feedback,
    }
    written = bridged_task(folder, "shinka", orders, settings.time)
    written |= {"goal": goal_of([settings.task_sys_msg], evaluator, program), "editable": [program]}
    if settings.max_evaluation_jobs < cores:
        written["max_concurrent"] = settings.max_evaluation_jobs
    named = [path for way in ways.values() for path in (way.results_dir, way.db_path)]
    products = find_products(folder, named, evaluator, program)
    return written, Origin("ShinkaEvolve", source, evaluator, products, candidate_apart=True)


def _ways_to_launch(folder: Path) -> dict[Path, _Settings]:
    """The settings by the file that they come from. A launcher's own come before a config's."""
    configs = find_configs(folder, "shinka", _SECTIONS) or {folder: {}}
    ways = {}
    scripts: list[Path | None] = [*find_launchers(folder)]
    for script in scripts or [None]:
        with_each = {}
        for file, document in configs.items():
            launch = read_launcher(script, document, _NEEDED) if script else Launch({}, False)
            written = (
                launch.settings if launch.loads_a_config else _flattened(document, file) | launch.settings
            )
            with_each[file] = _settled(written, folder, script if script and launch.settings else file)
        _require_agreement(with_each, "copy the one to use to shinka.yaml in the task's folder")
        file = min(with_each, key=lambda file: with_each[file].max_evaluation_jobs)
        ways[script or file] = with_each[file]
    _require_agreement(ways, "copy the one to use to run_evo.py")
    return ways


def _require_agreement(ways: dict[Path, _Settings], advice: str) -> None:
    require_agreement({file: way.model_dump(exclude=_MAY_DIFFER) for file, way in ways.items()}, advice)


def _flattened(document: dict[str, Any], source: Path) -> dict[str, Any]:
    """A config's keys without their sections. No key that we use is in two of them."""
    written = {"max_evaluation_jobs": document.get("max_evaluation_jobs")}
    for section in (*_SECTIONS, "db", "db_config"):
        if not isinstance(table := document.get(section) or {}, dict):
            raise ConfigError(f"{source}: {section}: must be a table of keys")
        written |= table
    if "defaults" in document or "distributed_job_config" in document:  # a config for Hydra
        for key in sorted(_NEEDED & written.keys()):
            if "${" in str(written[key]):
                raise ConfigError(f"{source}: {key}: Hydra's ${{...}} is not filled in here; write the value")
    return written


def _settled(written: dict[str, Any], folder: Path, source: Path) -> _Settings:
    """Checked, and with the program and the evaluator as paths in the task."""
    for key in _GIVEN_AS_TEXT:
        if written.get(key):
            raise ConfigError(
                f"{source}: {key}: save that text as a file in the task, and give its path instead"
            )
    for key in _CHOOSE_A_PYTHON:
        if written.get(key) and not os.environ.get("HARNESS_PYTHON"):
            raise ConfigError(
                f"{source}: {key}: evaluations run in our sandbox, which does not enter that environment; "
                "set HARNESS_PYTHON to a Python that has its packages"
            )
    as_text = {key: str(value) if isinstance(value, Path) else value for key, value in written.items()}
    settings = _Settings.read(as_text, source)
    paths = {
        "init_program_path": settings.init_program_path or first_program(folder, "initial", ".py"),
        # Hydra's launcher only calls the task's own evaluator.
        "eval_program_path": re.sub(r".*\beval_hydra\.py$", "evaluate.py", settings.eval_program_path),
    }
    for key, path in paths.items():
        if not ((inside := path_in_task(folder, path)) and (folder / inside).is_file()):
            raise ConfigError(
                f"{source}: {key}: {path!r} is no file in {folder}; move it there, or correct it"
            )
        paths[key] = inside
    return settings.model_copy(update=paths)


def _moved(value: object, folder: Path) -> str:
    """As text. A path into the task is made to lead into the copy that the evaluator runs in."""
    return "." if value in (folder, str(folder)) else str(value).replace(f"{folder}/", "./")
