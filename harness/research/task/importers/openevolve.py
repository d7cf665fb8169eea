"""The importer for OpenEvolve tasks, which have an evaluator.py and an initial_program.*."""

import os
import pickle
import re
from itertools import takewhile
from pathlib import Path

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.api_keys import redact_arguments
from harness.research.task.importers.base import ImportedTask, Origin
from harness.research.task.importers.bridged_settings import bridged_settings, compose_goal
from harness.research.task.importers.configs import find_configs, require_agreement
from harness.research.task.importers.openevolve_config import TOP_LEVEL_KEYS, OpenEvolveConfig
from harness.research.task.importers.run_outputs import find_run_outputs
from harness.research.task.importers.task_paths import find_initial_program

_EVALUATOR = "evaluator.py"
_PHASE_NUMBER = re.compile(r"(?:phase|stage)[_-]?(\d+)")
_BUILT_IN_TEMPLATES = ("system_message", "evaluator_system_message")
_TEMPLATE_NOTE = (
    "The task's own prompt template follows. Heed what it says about the task, and not its {placeholders} "
    "or its format for replies."
)
_MAX_STAGES = 3
_LOAD_SECONDS = 60
_MAX_TIMEOUT_SECONDS = 10**7


def import_openevolve(folder: Path) -> ImportedTask:
    """Translate an OpenEvolve task. With no config file, OpenEvolve's defaults apply."""
    documents = find_configs(folder, stem="config", known_keys=TOP_LEVEL_KEYS) or {folder: {}}
    configs = {file: OpenEvolveConfig.read(document, file) for file, document in documents.items()}
    source = _choose_config(configs)
    config = configs[source]
    if config.evaluator.use_llm_feedback:
        raise ConfigError(
            f"{source}: evaluator.use_llm_feedback: a model's opinion cannot be part of the score here; "
            f"set it to false to score by {_EVALUATOR} alone"
        )
    program = find_initial_program(folder, stem="initial_program", preferred_suffix=config.file_suffix)
    prompts = _authors_prompts(config, source)
    system_messages = list(takewhile(lambda text: text != _TEMPLATE_NOTE, prompts))
    output_paths = [path for each in configs.values() for path in each.output_paths]
    origin = Origin(
        tool="OpenEvolve",
        source=source,
        evaluator=_EVALUATOR,
        run_outputs=find_run_outputs(folder, configured=output_paths, evaluator=_EVALUATOR, program=program),
        candidate_apart=True,
        short_goal=compose_goal(system_messages, evaluator=_EVALUATOR, program=program),
    )
    settings = bridged_settings(
        folder,
        source=source,
        bridge="openevolve",
        bridge_options=_bridge_options(config, program),
        build_limits={"timeout_seconds": _build_timeout(config)},
        goal=compose_goal(prompts, evaluator=_EVALUATOR, program=program, limits=_describe_limits(config)),
        editable=[program],
        max_concurrent=config.evaluator.parallel_evaluations,
    )
    return ImportedTask(settings=settings, origin=origin)


def _choose_config(configs: dict[Path, OpenEvolveConfig]) -> Path:
    """Choose the config to use, and refuse configs that disagree on the score or the prompts.

    Of numbered phases, only the first counts: the later ones start from its checkpoint, and not from the
    initial program.
    """
    phases = {}
    for file in configs:
        if match := _PHASE_NUMBER.search(file.stem):
            phases[file] = int(match[1])
    files = [file for file in configs if file not in phases or phases[file] == min(phases.values())]
    settings_by_file = {file: _settings_that_must_agree(configs[file], file) for file in files}
    require_agreement(settings_by_file, "copy the one to use to config.yaml in the task's folder")
    return min(files, key=lambda file: configs[file].evaluator.parallel_evaluations)


def _settings_that_must_agree(config: OpenEvolveConfig, source: Path) -> dict[str, object]:
    evaluator = config.evaluator.model_dump(exclude={"parallel_evaluations"})
    prompt = config.prompt.model_dump(exclude={"system_message", "island_system_messages", "template_dir"})
    return {
        **{f"evaluator.{key}": value for key, value in evaluator.items()},
        **{f"prompt.{key}": value for key, value in prompt.items()},
        "prompt.system_message": _authors_prompts(config, source),
        "database.feature_dimensions": config.database.feature_dimensions,
        "file_suffix": config.file_suffix,
        "max_code_length": config.max_code_length,
    }


def _describe_limits(config: OpenEvolveConfig) -> list[str]:
    sentences = [f"Each stage of an evaluation may take {config.evaluator.timeout:g} seconds."]
    if config.max_code_length:
        sentences.append(f"The program may have {config.max_code_length} characters.")
    return sentences


def _build_timeout(config: OpenEvolveConfig) -> float:
    """Return the time limit for a whole evaluation.

    The bridge enforces the limit on each stage. This one stops a program that keeps the bridge from running.
    """
    seconds = config.evaluator.timeout * (_MAX_STAGES + config.evaluator.max_retries) + _LOAD_SECONDS
    return min(seconds, _MAX_TIMEOUT_SECONDS)


def _bridge_options(config: OpenEvolveConfig, program: str) -> dict[str, object]:
    """Build the bridge's `OpenEvolveOptions`. Their keys, order and values go into the scorer hash."""
    evaluator = config.evaluator
    prompt = config.prompt
    artifacts_enabled = os.environ.get("ENABLE_ARTIFACTS", "true").lower() == "true"
    suffix = Path(program).suffix if config.file_suffix == ".py" else config.file_suffix
    return {
        "evaluator": _EVALUATOR,
        "program": program,
        "placed_as": f"tmp/tmpcandidate{suffix}",
        # Pickled, since JSON has no dates, and no numbers as keys.
        "args": pickle.dumps(redact_arguments(evaluator.evaluator_args), protocol=4).hex(),
        "timeout": evaluator.timeout,
        "retries": evaluator.max_retries,
        "cascade": evaluator.cascade_evaluation,
        "thresholds": evaluator.cascade_thresholds,
        "features": config.database.feature_dimensions,
        "max_length": config.max_code_length,
        "artifacts": artifacts_enabled and prompt.include_artifacts and evaluator.enable_artifacts,
        "artifact_length": prompt.max_artifact_bytes,
        "filter_artifacts": prompt.artifact_security_filter,
    }


def _authors_prompts(config: OpenEvolveConfig, source: Path) -> list[str]:
    """List what the task's author wrote for a model: the system messages, then any request template.

    A message is either the text itself or a template's name. OpenEvolve's built-in templates count as
    empty, since they say nothing about the task.
    """
    prompt = config.prompt
    templates = dict.fromkeys(_BUILT_IN_TEMPLATES, "") | _read_templates(prompt.template_dir, source)
    messages = [prompt.system_message, *filter(None, prompt.island_system_messages)]
    texts = [templates.get(message, message) for message in messages]
    if not any(texts):  # some configs describe the task only under `llm`
        texts = [templates.get(config.llm.system_message, config.llm.system_message)]
    request = templates.get("diff_user" if config.diff_based_evolution else "full_rewrite_user")
    if not request:
        return texts
    if prompt.use_template_stochasticity:
        for name, wordings in prompt.template_variations.items():
            request = request.replace(f"{{{name}}}", " / ".join(wordings))
    return [*texts, _TEMPLATE_NOTE, request]


def _read_templates(template_dir: str, source: Path) -> dict[str, str]:
    """Read the author's templates, by name.

    OpenEvolve looks for `template_dir` beside the config. Its earlier releases looked in the current folder,
    which is often a folder above, so those are tried next.
    """
    if not template_dir:
        return {}
    for base in source.parents:
        if (base / template_dir).is_dir():
            return {file.stem: read_text(file) for file in (base / template_dir).glob("*.txt")}
    raise ConfigError(
        f"{source}: prompt.template_dir: there is no folder {template_dir!r}; correct or remove it"
    )
