"""The tools that act on a role's copy: `read`, `edit`, `run` and `evaluate`.

To add one, give it a model of its arguments in `_ARGUMENTS`, a case in `Toolbox._use`, and its name in
`ToolName`. The model's docstring is what roles are told of the tool.
"""

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from harness.adapters.messages import StoredFile, ToolCall, ToolSpec
from harness.agent.working_copy import WorkingCopy
from harness.config import problems
from harness.contracts.brief import as_data
from harness.contracts.contract import Contract
from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.base import Edit
from harness.errors import MalformedError, UnavailableError
from harness.files import File
from harness.keys import redacted
from harness.routing.call import CallState, mode_of
from harness.routing.table import Route
from harness.text import clean_text, clip, clip_middle, one_line
from harness.workspace.changes import FileChanges, IgnoredChanges

_READ_CHARACTERS = 24_000
_OUTPUT_CHARACTERS = 10_000
_ERROR_CHARACTERS = 1000
_LARGEST_READ_BYTES = 20_000_000
# Linux takes 128 KB in one argument.
_COMMAND_CHARACTERS = 30_000
_OUTSIDE_FOLDER = re.compile(r"(~|\$\{?(TMPDIR|HOME|HARNESS_\w+)\}?)/")

_WithoutNul = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]


class _Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class _Read(_Arguments):
    """Show a text file, or list a folder. A long file is shown in parts."""

    path: _WithoutNul = Field(description="From the top of the copy, which is itself `.`")
    start: int | None = Field(None, ge=1, description="The first line to show, counted from 1")
    end: int | None = Field(None, ge=1, description="The last line to show")


class _Edit(_Arguments):
    """Replace text in a file. `old` must occur in it exactly once. An empty `old` writes the whole file."""

    path: _WithoutNul
    old: str
    new: str


class _Run(_Arguments):
    """Run a shell command at the top of the copy, to search, test or profile. There is no network.
    Files last from one command to the next, but processes and variables do not."""

    command: _WithoutNul = Field(max_length=_COMMAND_CHARACTERS)


class _Evaluate(_Arguments):
    """Test, build and score the copy as it stands, with the task's own scorer. This is one trial run:
    a gain counts only when it has been measured again afterwards."""

    cases: list[str] | None = Field(
        None, description="Test cases of your own to run too, in the format that the brief gives"
    )
    generator: str | None = Field(None, description="A Python program that prints more cases, one to a line")


_ARGUMENTS: dict[str, type[_Arguments]] = {"read": _Read, "edit": _Edit, "run": _Run, "evaluate": _Evaluate}


class ToolOutcome(BaseModel):
    """What a tool call gave and did. The journal stores it, so that a resume runs nothing again."""

    text: str
    is_error: bool = False
    is_malformed: bool = False
    """Whether the call could not even be read."""
    changes: dict[str, StoredFile | None] = {}
    """The files that a command changed. An edit is made again from its arguments."""
    executable: list[str] = []
    """Those of `changes` that are executable, since a `StoredFile` has no mode."""
    not_taken: IgnoredChanges | None = None
    measurements: dict[str, str] = {}
    merit: float | None = None


def error_outcome(text: str, *, is_malformed: bool = False) -> ToolOutcome:
    """The outcome of a call that was not carried out."""
    return ToolOutcome(
        text=f"Error: {clip(text, _ERROR_CHARACTERS)}", is_error=True, is_malformed=is_malformed
    )


def tools_of(contract: Contract[Any], route: Route) -> list[str]:
    """The tools that a role has on this route, other than `finish`."""
    mode = mode_of(contract, route)
    if mode == "web":  # a request that can search the web holds none of the user's files
        return []
    listed = (name for name in _ARGUMENTS if name in contract.policy.tools)
    return [name for name in listed if name != "edit" or mode == "write"]


class Toolbox:
    """Carries out the tool calls of one call to a role."""

    def __init__(self, call: CallState[Any], copy: WorkingCopy, keys: Mapping[str, str]) -> None:
        self.copy = copy
        self._evaluate_copy = call.brief.agent.evaluate
        self._generate_cases = call.brief.agent.generate_cases
        self._keys = keys
        names = tools_of(call.contract, call.route)
        self.names = [name for name in names if name != "evaluate" or self._evaluate_copy]
        self.measurements: dict[str, str] = {}
        """What the evaluations so far have measured, by the names under which an answer may cite it."""
        self.not_taken: IgnoredChanges = {}
        self.best: FileChanges | None = None
        """The changes that have had the best valid score."""
        self._best_merit = 0.0
        self._evaluations = 0

    @property
    def specs(self) -> list[ToolSpec]:
        return [spec_of(name) for name in self.names]

    async def use(self, call: ToolCall) -> ToolOutcome:
        """Carry a call out. Whatever is wrong with it becomes its result."""
        if call.name not in self.names:
            names = ", ".join([*self.names, "finish"])
            return error_outcome(
                f"there is no tool {one_line(call.name, 80)!r}. You have {names}", is_malformed=True
            )
        try:
            arguments = _parse(call)
        except ValidationError as error:
            return error_outcome(
                f"bad arguments, so nothing was done: {'; '.join(problems(error))}", is_malformed=True
            )
        outcome = await self._use(arguments)
        outcome.text = redacted(outcome.text, self._keys)
        return outcome

    def replay(self, call: ToolCall, outcome: ToolOutcome) -> None:
        """Do to the copy in memory what a call did before a resume."""
        self.copy.take(
            {
                name: file and replace(file, executable=name in outcome.executable)
                for name, file in outcome.changes.items()
            }
        )
        if call.name == "edit" and not outcome.is_error:
            self.copy.edit(Edit(**dict(_parse(call))))

    def remember(self, outcome: ToolOutcome) -> None:
        """Keep what a call found out, whether it was carried out or replayed."""
        if outcome.not_taken is not None:
            self.not_taken = outcome.not_taken
        if outcome.measurements:
            self._evaluations += 1
            self.measurements.update(outcome.measurements)
        is_new_version = outcome.merit is not None and bool(self.copy.changes)
        if is_new_version and (self.best is None or (outcome.merit or 0) > self._best_merit):
            self.best = dict(self.copy.changes)
            self._best_merit = outcome.merit or 0

    async def _use(self, arguments: _Arguments) -> ToolOutcome:
        match arguments:
            case _Read():
                return await self._read(arguments)
            case _Edit():
                return self._edit(arguments)
            case _Run():
                return await self._run(arguments.command)
            case _Evaluate():
                return await self._evaluate(arguments.cases or [], arguments.generator or "")
        raise NotImplementedError(arguments)

    async def _read(self, arguments: _Read) -> ToolOutcome:
        name = one_line(arguments.path)
        text = self.copy.text_in_memory(arguments.path)
        if text is not None and len(text) <= _LARGEST_READ_BYTES:
            return _lines_of(name, text, arguments.start or 1, arguments.end)
        try:
            path = await self.copy.locate(arguments.path)
            if path is None:
                return error_outcome(f"{name} is outside the copy. A command may be able to show it")
            if path.is_dir():
                return ToolOutcome(text=as_data(name, clip_middle(_listing(path), _READ_CHARACTERS)))
            if not path.is_file() or path.stat().st_size > _LARGEST_READ_BYTES:
                return error_outcome(
                    f"{name} is not a text file that can be shown" if path.exists() else f"no {name}"
                )
            text = File(path.read_bytes()).text
        except OSError as error:
            return error_outcome(f"{name}: {error.strerror}")
        if text is None:
            return error_outcome(f"{name} is not text")
        return _lines_of(name, text, arguments.start or 1, arguments.end)

    def _edit(self, arguments: _Edit) -> ToolOutcome:
        if _OUTSIDE_FOLDER.match(arguments.path):  # it would become a folder of that very name
            return error_outcome("edit changes only the copy. Write a scratch file with a command")
        try:
            path = self.copy.edit(Edit(**dict(arguments)))
        except BadEditError as error:
            return error_outcome(str(error))
        return ToolOutcome(text=f"Changed {path}.")

    async def _run(self, command: str) -> ToolOutcome:
        try:
            result = await self.copy.run(command)
        except UnavailableError as error:
            return error_outcome(f"no command can be run: {error}")
        except MalformedError as error:
            return error_outcome(f"{error}, so the copy is as it was before the command")
        finished = result.finished
        output = clip_middle(finished.stdout + finished.stderr, _OUTPUT_CHARACTERS)
        text = f"The command {finished.fault or 'exited with 0'}, after {finished.seconds:.2f} s.\n"
        if output.strip():
            text += as_data("output", output)
        if result.changes:
            text += f"It changed: {one_line(', '.join(sorted(result.changes)))}\n"
        if result.put_back:
            text += f"These may not be changed, and were put back: {one_line(', '.join(result.put_back))}\n"
        changes = {name: file for name, file in result.changes.items() if name.isprintable()}
        executable = [name for name, file in changes.items() if file and file.executable]
        return ToolOutcome(text=text, changes=changes, executable=executable, not_taken=result.not_taken)

    async def _evaluate(self, cases: list[str], generator: str) -> ToolOutcome:
        assert self._evaluate_copy
        notes = []
        if generator.strip():
            if not self._generate_cases:
                return error_outcome("nothing was run, since this task takes no cases. Give no generator")
            generated = await self._generate_cases(generator)
            if generated.fault:
                return error_outcome(f"nothing was evaluated, since the generator {generated.fault}")
            if generated.is_cut:
                notes.append(f"Only the generator's first {len(generated.cases):,} cases were taken.")
            cases = [*cases, *generated.cases]
        evaluation = await self._evaluate_copy(dict(self.copy.changes), cases)
        prefix = f"evaluation{self._evaluations + 1}."
        measurements = {prefix + name: value for name, value in evaluation.measurements.items()}
        values = (f"{name} = {value}" for name, value in measurements.items())
        lines = [*notes, evaluation.text.rstrip(), *values]
        text = as_data("evaluation", clip_middle("\n".join(lines), _OUTPUT_CHARACTERS))
        return ToolOutcome(text=text, measurements=measurements, merit=evaluation.merit)


def _parse(call: ToolCall) -> _Arguments:
    # Some servers give no arguments as an empty string.
    return _ARGUMENTS[call.name].model_validate_json(call.arguments or "{}")


@cache
def spec_of(name: str) -> ToolSpec:
    """Describe a tool in the plain subset of JSON schema that every server keeps."""
    model = _ARGUMENTS[name]
    schema = model.model_json_schema()
    properties = {}
    for key, field in schema["properties"].items():
        merged = field | field.get("anyOf", [{}])[0]  # an optional argument is simply left out
        properties[key] = {word: merged[word] for word in ("type", "items", "description") if word in merged}
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    return ToolSpec(name, " ".join((inspect.getdoc(model) or "").split()), parameters)


def _listing(folder: Path) -> str:
    with os.scandir(folder) as entries:
        names = [entry.name + ("/" if entry.is_dir() else "") for entry in entries]
    return clean_text("\n".join(sorted(names)))


def _lines_of(name: str, text: str, start: int, end: int | None) -> ToolOutcome:
    """Show as many of the lines as fit. They have no numbers, so that they can be quoted as they are."""
    lines = text.removesuffix("\n").split("\n")
    if start > len(lines) or (end and end < start):
        return error_outcome(f"{name} has no such lines: it has {len(lines)}")
    shown = "\n".join(lines[start - 1 : end])
    if len(shown) > _READ_CHARACTERS:
        shown = shown[:_READ_CHARACTERS].rpartition("\n")[0] or clip(shown, _READ_CHARACTERS)
    last = start + shown.count("\n")
    heading = f"Lines {start} to {last} of {len(lines)}:\n"
    return ToolOutcome(text=heading + as_data(name, shown))
