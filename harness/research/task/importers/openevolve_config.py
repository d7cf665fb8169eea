"""The keys of an OpenEvolve config.yaml that we use, with OpenEvolve's defaults."""

from typing import Annotated, Any

from pydantic import Field

from harness.config import Count, Seconds
from harness.research.task.importers.configs import ConfigSection

TOP_LEVEL_KEYS = (
    "llm",
    "prompt",
    "database",
    "evaluator",
    "evolution_trace",
    "max_iterations",
    "file_suffix",
    "max_code_length",
    "log_dir",
    "diff_based_evolution",
)
"""A YAML file that has any of these is taken to be an OpenEvolve config."""


class _LlmSection(ConfigSection):
    system_message: str = "system_message"


class _PromptSection(ConfigSection):
    system_message: str = "system_message"
    island_system_messages: list[str | None] = []
    template_dir: str = ""
    use_template_stochasticity: bool = True
    template_variations: dict[str, list[str]] = {}
    include_artifacts: bool = True
    max_artifact_bytes: Annotated[int, Field(ge=0)] = 20 * 1024
    artifact_security_filter: bool = True


class _EvaluatorSection(ConfigSection):
    timeout: Seconds = 300
    max_retries: Annotated[int, Field(ge=0, le=1000)] = 3
    cascade_evaluation: bool = True
    cascade_thresholds: list[float] = [0.5, 0.75, 0.9]
    parallel_evaluations: Count = 1
    use_llm_feedback: bool = False
    enable_artifacts: bool = True
    evaluator_args: dict[str, Any] = {}


class _DatabaseSection(ConfigSection):
    feature_dimensions: list[str] = ["complexity", "diversity"]
    db_path: str = ""
    artifacts_base_path: str = ""


class _TraceSection(ConfigSection):
    output_path: str = ""


class OpenEvolveConfig(ConfigSection):
    """One OpenEvolve config file."""

    llm: _LlmSection = _LlmSection()
    prompt: _PromptSection = _PromptSection()
    evaluator: _EvaluatorSection = _EvaluatorSection()
    database: _DatabaseSection = _DatabaseSection()
    evolution_trace: _TraceSection = _TraceSection()
    file_suffix: Annotated[str, Field(pattern=r"^[\w.+-]*$")] = ".py"
    max_code_length: Count | None = None
    diff_based_evolution: bool = True
    log_dir: str = ""

    @property
    def output_paths(self) -> list[str]:
        """Where this config has OpenEvolve write its output. An unset path is empty."""
        return [
            self.log_dir,
            self.database.db_path,
            self.database.artifacts_base_path,
            self.evolution_trace.output_path,
        ]
