"""The shapes of the JSON that the bridges receive and return. Imported for type checking only.

The options are built by the importers and go into the scorer hash, so their keys cannot be renamed.
"""

from __future__ import annotations

from typing import Any, TypedDict


class BenchmarkOptions(TypedDict):
    """The options of the `benchmark` bridge."""

    command: list[str]
    score_path: str
    """The JSON file that the command writes its score to."""


class WorkerOptions(TypedDict):
    """The options that every bridge which runs in the worker has."""

    evaluator: str
    program: str
    placed_as: str
    """The path, in the candidate's folder, that the evaluator is given as the program to score."""
    retries: int
    is_original: bool
    """Whether the program is the user's own. Added by the supervisor."""


class OpenEvolveOptions(WorkerOptions):
    """The options of the `openevolve` bridge."""

    args: str
    """The config's `evaluator_args`, pickled and in hexadecimal."""
    timeout: float
    """The seconds that each stage may take."""
    cascade: bool
    thresholds: list[float]
    features: list[str]
    """The metrics that describe a program and are not averaged into its score."""
    max_length: int | None
    artifacts: bool
    """Whether the evaluator's artifacts may be shown to the roles."""
    artifact_length: int
    filter_artifacts: bool


class ShinkaOptions(WorkerOptions):
    """The options of the `shinka` bridge."""

    arguments: list[str]
    """Extra words for the evaluator's command line."""
    environment: dict[str, str]
    threads: int | None
    """The threads that numeric libraries may use. If None, the cores are shared among `jobs`."""
    jobs: int
    text_feedback: bool


class _SigningKey(TypedDict, total=False):
    key: str
    """Removed by the worker before it loads the task's code."""


class WorkerRequest(_SigningKey):
    """What the supervisor sends to the worker's standard input."""

    bridge: str
    options: WorkerOptions
    candidate: str
    """The path of the candidate's program."""
    started_at: float
    descriptor: int
    """The open file to write the signed result to."""


class BridgeResult(TypedDict, total=False):
    """What a bridge returns, and the score step prints."""

    valid: bool
    score: float | None
    metrics: dict[str, Any] | None
    mean_of: list[str]
    """The metrics that were averaged, if the evaluator gave no score of its own."""
    feedback: str
