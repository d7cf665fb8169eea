"""The importer for ShinkaEvolve tasks, which have an evaluate.py and an initial.*."""

import os
from pathlib import Path

from harness.research.task.importers.api_keys import redact_arguments
from harness.research.task.importers.base import ImportedTask, Origin
from harness.research.task.importers.bridged_settings import bridged_settings, compose_goal
from harness.research.task.importers.run_outputs import find_run_outputs
from harness.research.task.importers.shinka_config import ShinkaConfig, find_shinka_configs, least_parallel

_RETRIES = 3


def import_shinka(folder: Path) -> ImportedTask:
    """Translate a ShinkaEvolve task, from its launcher scripts and YAML configs."""
    configs = find_shinka_configs(folder)
    source = least_parallel(configs)
    config = configs[source]
    program = config.init_program_path
    evaluator = config.eval_program_path
    output_paths = [path for each in configs.values() for path in (each.results_dir, each.db_path)]
    origin = Origin(
        tool="ShinkaEvolve",
        source=source,
        evaluator=evaluator,
        run_outputs=find_run_outputs(folder, configured=output_paths, evaluator=evaluator, program=program),
        candidate_apart=True,
    )
    cores = os.cpu_count() or 1
    settings = bridged_settings(
        folder,
        source=source,
        bridge="shinka",
        bridge_options=_bridge_options(config, folder),
        build_limits={"timeout_seconds": config.time},
        goal=compose_goal([config.task_sys_msg], evaluator=evaluator, program=program),
        editable=[program],
        max_concurrent=config.max_evaluation_jobs if config.max_evaluation_jobs < cores else None,
    )
    return ImportedTask(settings=settings, origin=origin)


def _bridge_options(config: ShinkaConfig, folder: Path) -> dict[str, object]:
    """Build the bridge's `ShinkaOptions`. Their keys, order and values go into the scorer hash."""
    arguments = []
    for name, value in redact_arguments(config.extra_cmd_args).items():
        arguments += [f"--{name}", _text_for_copy(value, folder)]
    environment = {name: _text_for_copy(value, folder) for name, value in config.environment.items()}
    environment["SHINKA_EVAL_VERBOSE"] = "1" if config.eval_verbose else "0"
    environment["PYTHONUNBUFFERED"] = "1"
    threads = config.numeric_threads_per_job
    return {
        "evaluator": config.eval_program_path,
        "program": config.init_program_path,
        "placed_as": f"gen_1/main{Path(config.init_program_path).suffix}",
        "arguments": arguments,
        "environment": environment,
        "threads": None if threads is None else max(1, threads),
        "jobs": config.max_evaluation_jobs,
        "retries": _RETRIES,
        "text_feedback": config.use_text_feedback,
    }


def _text_for_copy(value: object, folder: Path) -> str:
    """Turn a value into text, making any path into the task lead into the copy that the evaluator runs in."""
    if value in (folder, str(folder)):
        return "."
    return str(value).replace(f"{folder}/", "./")
