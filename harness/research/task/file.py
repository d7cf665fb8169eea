"""task.toml as it is written."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StringConstraints

from harness.config import Count, Seconds, Settings, Text, VariableName, validate
from harness.sandbox.child import Limits
from harness.spend.money import MAX_USD


def _inside_the_task(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("must be a path inside the task's folder")
    return str(path)


def _is_a_device(pattern: str) -> str:
    if not re.fullmatch(r"/dev/\w[\w/*?-]*", pattern) or "**" in pattern:
        raise ValueError('must name devices, as in "/dev/nvidia*"')
    return pattern


def _as_words(command: object) -> object:
    if isinstance(command, str):
        raise ValueError('must be a list of words, as in ["python", "score.py"]; no shell reads it')
    return command


_Pattern = Annotated[Text, AfterValidator(_inside_the_task)]
_Name = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,64}$")]
_Word = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]


class Step(Settings):
    command: Annotated[list[_Word], Field(min_length=1), BeforeValidator(_as_words)]
    timeout_seconds: Seconds = 300
    memory_mb: Count = 4096
    output_mb: Count = 16
    disk_mb: Count = 1024

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout_seconds, self.memory_mb, self.output_mb, self.disk_mb)


class Stage(Step):
    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None


class CostlyStep(Step):
    price_usd: Annotated[Decimal, Field(ge=0, le=MAX_USD)]
    approval: StrictBool = False
    approval_hours: Seconds = 24
    sandbox: StrictBool = True
    pass_env: list[VariableName] = []

    @property
    def limits(self) -> Limits:
        return replace(super().limits, grace_seconds=30)  # to give back what it has rented


class SandboxExtras(Settings):
    read: list[Text] = []
    env: dict[VariableName, _Word] = {}
    devices: list[Annotated[str, AfterValidator(_is_a_device)]] = []


class TaskOptions(Settings):
    """What the command line adds to a task, which matters most for one with no task.toml."""

    read: list[Text] = []
    include: list[_Pattern] = []


def task_options(read: Sequence[str] | None, include: Sequence[str] | None) -> TaskOptions:
    """From the flags. A path to read is taken from the current folder, and a pattern from the task's."""
    typed = {
        "read": [os.path.abspath(os.path.expanduser(path)) for path in read or ()],
        "include": include or [],
    }
    return validate(TaskOptions, typed, Path("the options"))


class TaskFile(Settings):
    goal: Text
    direction: Literal["minimize", "maximize"]
    editable: Annotated[list[_Pattern], Field(min_length=1)]
    hidden: list[_Pattern] = []
    include: list[_Pattern] = []
    confirm_seconds: Seconds = 180
    cases: Text | None = None
    python: Text | None = None
    max_concurrent: Count | None = None
    resources: dict[_Name, Annotated[float, Field(strict=True, gt=0, le=10**15)]] = {}
    inputs: Step | None = None
    build: Step
    stages: list[Stage] = []
    score: Step
    costly: dict[_Name, CostlyStep] = {}
    sandbox: SandboxExtras = SandboxExtras()

    @property
    def trusted_scripts(self) -> set[str]:
        steps = filter(None, (self.inputs, *self.stages, self.score, *self.costly.values()))
        return {str(PurePosixPath(word)) for step in steps for word in step.command}
