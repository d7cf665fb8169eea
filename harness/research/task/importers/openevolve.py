"""Reading an OpenEvolve task."""

import os
import pickle
import re
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from harness.config import Count, Seconds, read_text
from harness.errors import ConfigError
from harness.research.task.importers.configs import Section, find_configs, require_agreement, without_api_keys
from harness.research.task.importers.products import find_products
from harness.research.task.importers.reading import Origin, Reading, bridged_task, first_program, goal_of

_EVALUATOR = "evaluator.py"
_KEYS = (
    *("llm", "prompt", "database", "evaluator", "evolution_trace", "max_iterations", "file_suffix"),
    *("max_code_length", "log_dir", "diff_based_evolution"),
)
_PHASE = re.compile(r"(?:phase|stage)[_-]?(\d+)")
_ITS_OWN_TEMPLATES = ("system_message", "evaluator_system_message")
_TEMPLATE_NOTE = (
    "The task's own prompt template follows. Heed what it says about the task, and not its {placeholders} "
    "or its format for replies."
)
_STAGES = 3
_SECONDS_TO_LOAD = 60
_MAX_SECONDS = 10**7


class _Prompt(Section):
    system_message: str = "system_message"
    island_system_messages: list[str | None] = []
    template_dir: str = ""
    use_template_stochasticity: bool = True
    template_variations: dict[str, list[str]] = {}
    include_artifacts: bool = True
    max_artifact_bytes: Annotated[int, Field(ge=0)] = 20 * 1024
    artifact_security_filter: bool = True


class _Evaluator(Section):
    timeout: Seconds = 300
    max_retries: Annotated[int, Field(ge=0, le=1000)] = 3
    cascade_evaluation: bool = True
    cascade_thresholds: list[float] = [0.5, 0.75, 0.9]
    parallel_evaluations: Count = 1
    use_llm_feedback: bool = False
    enable_artifacts: bool = True
    evaluator_args: dict[str, Any] = {}


class _Database(Section):
    feature_dimensions: list[str] = ["complexity", "diversity"]
    db_path: str = ""
    artifacts_base_path: str = ""


class _Trace(Section):
    output_path: str = ""


class _Models(Section):
    system_message: str = "system_message"


class _Config(Section):
    llm: _Models = _Models()
    prompt: _Prompt = _Prompt()
    evaluator: _Evaluator = _Evaluator()
    database: _Database = _Database()
    evolution_trace: _Trace = _Trace()
    file_suffix: Annotated[str, Field(pattern=r"^[\w.+-]*$")] = ".py"
    max_code_length: Count | None = None
    diff_based_evolution: bool = True
    log_dir: str = ""

    @property
    def outputs(self) -> list[str]:
        database = self.database
        return [
            self.log_dir,
            database.db_path,
            database.artifacts_base_path,
            self.evolution_trace.output_path,
        ]


def read_openevolve(folder: Path) -> Reading:
    found = find_configs(folder, "config", _KEYS) or {folder: {}}
    configs = {file: _Config.read(document, file) for file, document in found.items()}
    source = _choose(configs)
    config = configs[source]
    evaluator = configs[source].evaluator
    if evaluator.use_llm_feedback:
        raise ConfigError(
            f"{source}: evaluator.use_llm_feedback: a model's opinion cannot be part of the score here; "
            f"set it to false to score by {_EVALUATOR} alone"
        )
    program = first_program(folder, "initial_program", config.file_suffix)
    limits = [f"Each stage of an evaluation may take {evaluator.timeout:g} seconds."]
    if config.max_code_length:
        limits.append(f"The program may have {config.max_code_length} characters.")
    # The bridge keeps the limit on each stage. This one is for a program that never lets it look.
    seconds = evaluator.timeout * (_STAGES + evaluator.max_retries) + _SECONDS_TO_LOAD
    written = bridged_task(folder, "openevolve", _orders(config, program), min(seconds, _MAX_SECONDS))
    prompts = _prompts(config, source)
    short_goal = goal_of([*takewhile(lambda text: text != _TEMPLATE_NOTE, prompts)], _EVALUATOR, program)
    written |= {
        "goal": goal_of(prompts, _EVALUATOR, program, *limits),
        "editable": [program],
        "max_concurrent": evaluator.parallel_evaluations,
    }
    named = [path for each in configs.values() for path in each.outputs]
    products = find_products(folder, named, _EVALUATOR, program)
    return written, Origin(
        "OpenEvolve", source, _EVALUATOR, products, candidate_apart=True, short_goal=short_goal
    )


def _choose(configs: dict[Path, _Config]) -> Path:
    """Of numbered phases, the first: the later ones start from its checkpoint, and not from the program."""
    phases = {file: int(match[1]) for file in configs if (match := _PHASE.search(file.stem))}
    files = [file for file in configs if file not in phases or phases[file] == min(phases.values())]
    settings = {file: _what_counts(configs[file], file) for file in files}
    require_agreement(settings, "copy the one to use to config.yaml in the task's folder")
    return min(files, key=lambda file: configs[file].evaluator.parallel_evaluations)


def _what_counts(config: _Config, source: Path) -> dict[str, object]:
    evaluator = config.evaluator.model_dump(exclude={"parallel_evaluations"})
    prompt = config.prompt.model_dump(exclude={"system_message", "island_system_messages", "template_dir"})
    return {
        **{f"evaluator.{key}": value for key, value in evaluator.items()},
        **{f"prompt.{key}": value for key, value in prompt.items()},
        "prompt.system_message": _prompts(config, source),
        "database.feature_dimensions": config.database.feature_dimensions,
        **config.model_dump(include={"file_suffix", "max_code_length"}),
    }


def _orders(config: _Config, program: str) -> dict[str, Any]:
    evaluator = config.evaluator
    prompt = config.prompt
    wanted = os.environ.get("ENABLE_ARTIFACTS", "true").lower() == "true"
    suffix = Path(program).suffix if config.file_suffix == ".py" else config.file_suffix
    return {
        "evaluator": _EVALUATOR,
        "program": program,
        "placed_as": f"tmp/tmpcandidate{suffix}",
        # Pickled, since JSON has no dates, and no numbers as keys.
        "args": pickle.dumps(without_api_keys(evaluator.evaluator_args), protocol=4).hex(),
        "timeout": evaluator.timeout,
        "retries": evaluator.max_retries,
        "cascade": evaluator.cascade_evaluation,
        "thresholds": evaluator.cascade_thresholds,
        "features": config.database.feature_dimensions,
        "max_length": config.max_code_length,
        "artifacts": wanted and prompt.include_artifacts and evaluator.enable_artifacts,
        "artifact_length": prompt.max_artifact_bytes,
        "filter_artifacts": prompt.artifact_security_filter,
    }


def _prompts(config: _Config, source: Path) -> list[str]:
    """What the task's author has written for a model. OpenEvolve's own templates say nothing of the task."""
    prompt = config.prompt
    templates = dict.fromkeys(_ITS_OWN_TEMPLATES, "") | _templates(prompt.template_dir, source)
    messages = [prompt.system_message, *filter(None, prompt.island_system_messages)]
    texts = [templates.get(message, message) for message in messages]
    if not any(texts):  # some configs describe the task only there
        texts = [templates.get(config.llm.system_message, config.llm.system_message)]
    if request := templates.get("diff_user" if config.diff_based_evolution else "full_rewrite_user"):
        for name, wordings in prompt.template_variations.items() if prompt.use_template_stochasticity else ():
            request = request.replace(f"{{{name}}}", " / ".join(wordings))
        texts += [_TEMPLATE_NOTE, request]
    return texts


def _templates(written: str, source: Path) -> dict[str, str]:
    if not written:
        return {}
    # Beside the config. Earlier releases took it from the current folder, which is often one above.
    folder = next((start / written for start in source.parents if (start / written).is_dir()), None)
    if folder is None:
        raise ConfigError(
            f"{source}: prompt.template_dir: there is no folder {written!r}; correct or remove it"
        )
    return {file.stem: read_text(file) for file in folder.glob("*.txt")}
