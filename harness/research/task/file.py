"""A task's settings: the tables of task.toml, and the flags that add to them.

The scorer hash covers these models' JSON, so their fields must keep their names, order and defaults.
"""

import re
import shlex
from dataclasses import replace
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StringConstraints, model_validator

from harness.config import Count, Seconds, Settings, Text, VariableName
from harness.sandbox.execution import Limits
from harness.spend.money import MAX_USD

MIN_GAIN = 1e-9
_SHELL = ["sh", "-c"]
_COSTLY_STEP_GRACE_SECONDS = 30  # time to give back what the step has rented


def _require_path_in_task(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("must be a path inside the task's folder")
    return str(path)


def _require_device_pattern(pattern: str) -> str:
    if not re.fullmatch(r"/dev/\w[\w/*?-]*", pattern) or "**" in pattern:
        raise ValueError('must name devices, as in "/dev/nvidia*"')
    return pattern


def _refuse_shell_string(command: object) -> object:
    if isinstance(command, str):
        raise ValueError('must be a list of words, as in ["python", "score.py"]; no shell reads it')
    return command


def _pass_string_to_shell(command: object) -> object:
    if not isinstance(command, str):
        return command
    if not command.strip():
        raise ValueError("is empty")
    return [*_SHELL, command]


def shell_text(command: list[str]) -> str | None:
    """The string that a command was given as. None if it was given as a list."""
    return command[-1] if command[:-1] == _SHELL else None


Direction = Literal["minimize", "maximize"]
_PathPattern = Annotated[Text, AfterValidator(_require_path_in_task)]
_DevicePattern = Annotated[str, AfterValidator(_require_device_pattern)]
_Name = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,64}$")]
_TextWithoutNul = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
_Metric = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]{1,100}$")]
_ShellCommand = Annotated[list[_TextWithoutNul], Field(min_length=1), BeforeValidator(_pass_string_to_shell)]
_FiniteNumber = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_ResourceAmount = Annotated[float, Field(strict=True, gt=0, le=10**15)]


class Step(Settings):
    """One command of an evaluation, such as `[build]` or `[score]`, with its limits."""

    command: Annotated[list[_TextWithoutNul], Field(min_length=1), BeforeValidator(_refuse_shell_string)]
    timeout_seconds: Seconds = 300
    memory_mb: Count = 4096
    output_mb: Count = 16
    disk_mb: Count = 1024

    @property
    def limits(self) -> Limits:
        return Limits(
            timeout_seconds=self.timeout_seconds,
            memory_mb=self.memory_mb,
            output_mb=self.output_mb,
            disk_mb=self.disk_mb,
        )


class RepositoryStep(Step):
    """One of a repository's own commands, such as `[test]`. A string is read by `sh`, and a list is not.

    The limits leave room for a compiler, a whole test suite or a short training.
    """

    command: _ShellCommand
    timeout_seconds: Seconds = 1800
    memory_mb: Count = 16_384
    output_mb: Count = 64
    disk_mb: Count = 16_384

    @property
    def text(self) -> str:
        """The command as one would type it."""
        return shell_text(self.command) or shlex.join(self.command)


class Bench(RepositoryStep):
    """The `[bench]` table: one command that runs a candidate, in place of `[build]` and `[score]`."""

    metric: _Metric | None = None
    """The name of the number that it prints. Without one, the score is its seconds."""


class Stage(Step):
    """One of `[[stages]]`: a cheap scorer that runs first. A score worse than `threshold` is invalid."""

    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None


class CostlyStep(Step):
    """A `[costly.NAME]` table: a check that costs money each time it runs, such as one on a rented GPU."""

    price_usd: Annotated[Decimal, Field(ge=0, le=MAX_USD)]
    approval: StrictBool = False
    approval_hours: Seconds = 24
    sandbox: StrictBool = True
    pass_env: list[VariableName] = []

    @property
    def limits(self) -> Limits:
        return replace(super().limits, grace_seconds=_COSTLY_STEP_GRACE_SECONDS)


class SandboxExtras(Settings):
    """The `[sandbox]` table: the extra paths, environment variables and devices that the steps get."""

    read: list[Text] = []
    env: dict[VariableName, _TextWithoutNul] = {}
    devices: list[_DevicePattern] = []
    gpu: StrictBool = False
    """Whether they get this machine's GPUs, with the drivers' files."""


class TaskFile(Settings):
    """The whole of task.toml. An importer builds the same settings from another tool's files."""

    goal: Text
    direction: Direction
    editable: list[_PathPattern] = []
    hidden: list[_PathPattern] = []
    include: list[_PathPattern] = []
    confirm_seconds: Seconds = 180
    cases: Text | None = None
    python: Text | None = None
    max_concurrent: Count | None = None
    resources: dict[_Name, _ResourceAmount] = {}
    inputs: Step | None = None
    build: Step | None = None
    stages: list[Stage] = []
    score: Step | None = None
    costly: dict[_Name, CostlyStep] = {}
    sandbox: SandboxExtras = SandboxExtras()
    bench: Bench | None = None
    test: RepositoryStep | None = None
    target: _FiniteNumber | None = None
    """A score to reach. A run stops when its best has it, or a better one."""
    min_gain: Annotated[_FiniteNumber, Field(ge=0)] = MIN_GAIN
    """The least gain, as a share of the leader's score, for which the judges are asked."""
    answer: Literal["program", "output"] = "program"
    """What the result is: the editable files, or what their build writes."""
    rebuild: StrictBool = True
    """With `answer = "output"`, whether idle cores build the leader again from its own output."""

    @model_validator(mode="before")
    @classmethod
    def _add_bench_defaults(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and isinstance(table.get("bench"), dict)):
            return table
        verb = "Raise" if table.get("direction") == "maximize" else "Lower"
        metric = table["bench"].get("metric")
        aim = f"{verb} the {metric} that the benchmark prints" if metric else "Make the benchmark run faster"
        return {"goal": f"{aim}, and keep the program's behaviour.", "direction": "minimize", **table}

    @model_validator(mode="after")
    def _require_one_way_to_score(self) -> Self:
        if not self.bench:
            if missing := [f"[{name}]" for name in ("build", "score") if not getattr(self, name)]:
                raise ValueError(f"{' and '.join(missing)}: missing; give [build] and [score], or [bench]")
            if not self.editable:
                raise ValueError("editable: missing; name the files that candidates may change")
        elif self.build or self.score or self.inputs or self.stages:
            raise ValueError("[bench] takes the place of [build], [score], [inputs] and [[stages]]")
        elif self.direction == "maximize" and not self.bench.metric:
            raise ValueError("the score is seconds, which are not to be maximized: name a metric (--metric)")
        return self

    @model_validator(mode="after")
    def _require_an_output_that_can_be_the_answer(self) -> Self:
        if self.answer != "output":
            if not self.rebuild:
                raise ValueError('rebuild: applies only with answer = "output"')
        elif self.inputs:
            raise ValueError(
                'answer = "output" cannot go with [inputs]: one stored output cannot answer inputs that '
                "change with each seed. Remove one of the two"
            )
        elif self.bench:
            raise ValueError(
                'answer = "output" cannot go with [bench], which scores a run of the program: '
                "give a [build] that writes into $HARNESS_OUT, and a [score] that reads it"
            )
        return self

    @property
    def candidate_step(self) -> Step:
        """The step that runs a candidate's code: `[bench]`, or else `[build]`."""
        step = self.bench or self.build
        assert step  # the validator has seen to it
        return step

    @property
    def scoring_step(self) -> Step:
        """The step that gives the score: `[bench]`, or else `[score]`."""
        step = self.bench or self.score
        assert step  # the validator has seen to it
        return step

    @property
    def trusted_scripts(self) -> set[str]:
        """Every word of every command but the build's, read as a path. No candidate may edit such a file."""
        steps = filter(None, (self.inputs, *self.stages, self.score, *self.costly.values()))
        return {str(PurePosixPath(word)) for step in steps for word in step.command}


class TaskOptions(Settings):
    """The flags that describe a task, in place of a task.toml or over one. Runs and schedules store them."""

    read: list[Text] = []
    include: list[_PathPattern] = []
    bench: _ShellCommand | None = None
    metric: _Metric | None = None
    maximize: StrictBool | None = None
    test: _ShellCommand | None = None
    goal: Text | None = None
    edit: list[_PathPattern] = []
    hide: list[_PathPattern] = []
    gpu: StrictBool = False

    @property
    def describe_task(self) -> bool:
        """Whether they say what the task is, so that it cannot be the example that is meant."""
        return bool(self.model_dump(exclude_defaults=True, exclude={"read", "include"}))
