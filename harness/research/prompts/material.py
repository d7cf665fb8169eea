"""What the proposers' and the judges' briefs share: the task's description, its files, and measurements."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from harness.ledger.outputs import with_output_folder
from harness.research.evaluation.preflight import Preflight
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts import labels
from harness.research.prompts.file_selection import FileSelection, FileSelector
from harness.research.prompts.machine import Machine
from harness.research.prompts.rendering import render_prompt
from harness.research.task.definition import Program, Task
from harness.research.task.evolve_blocks import has_blocks
from harness.text import format_score, one_line
from harness.workspace.copy import Copy
from harness.workspace.toolchain import Toolchain


class TaskMaterial:
    """One task as the roles are shown it. It is worked out once for a run."""

    def __init__(
        self,
        task: Task,
        toolchain: Toolchain,
        preflight: Preflight | None = None,
        machine: Machine | None = None,
    ) -> None:
        self.task = task
        self._toolchain = toolchain
        self.preflight = preflight or Preflight()
        self.file_selector = FileSelector(task, self.preflight.profile)
        self._read_only = self.file_selector.read_only_files()
        self._last_bundle: tuple[FileSelection, str] | None = None
        self.task_description = _describe_task(task, self._read_only, machine)
        # Other tools show no model their evaluator, so it may hold the answers. Only our judges see it.
        evaluator = task.origin.evaluator if task.origin else ""
        self.judge_only_files = {
            path: file.text or "" for path, file in task.public.items() if path == evaluator
        }

    def bundle(self, program: FileSelection) -> str:
        """The files that only a link with no tools is shown. Empty if the brief itself holds them all."""
        if not (program.bundled or self._read_only.bundled):
            return ""
        if self._last_bundle is None or self._last_bundle[0] is not program:
            text = render_prompt("bundle.j2", program=program, read_only=self._read_only)
            self._last_bundle = (program, text)
        return self._last_bundle[1]

    def workspace(self, program: Program, without: Collection[str] = ()) -> Copy:
        """The copy that a role works in: the public files, with `program` laid over them."""
        files = {path: file for path, file in self.task.public.items() if path not in without}
        return Copy(
            with_output_folder({**files, **program}),
            self._toolchain,
            self.task.may_edit,
            may_change=self.task.may_edit,
        )

    def shown_files(self, program: FileSelection) -> dict[str, list[str]]:
        """The files that a brief shows. An answer may quote them, or any other file of its workspace."""
        texts = self._read_only.shown | self._read_only.bundled | program.shown | program.bundled
        return {path: [text] for path, text in texts.items()}


def with_versions(
    files: Mapping[str, Sequence[str]], other: Program, *, beside: Program
) -> dict[str, list[str]]:
    """Add the version that `other` has of each file in which it differs, since a diff shows those."""
    versions = {path: list(texts) for path, texts in files.items()}
    for path, file in other.items():
        if file != beside.get(path):
            versions.setdefault(path, []).append(file.text or "")
    return versions


def _describe_task(task: Task, read_only: FileSelection, machine: Machine | None) -> str:
    settings = task.settings
    text = render_prompt(
        "task.j2",
        goal=settings.goal,
        is_minimized=settings.direction == "minimize",
        editable=settings.editable,
        has_evolve_blocks=any(has_blocks(file) for file in task.program.values()),
        evaluator=task.origin.evaluator if task.origin else None,
        build_command=shlex.join(settings.candidate_step.command),
        build_seconds=f"{settings.candidate_step.timeout_seconds:g}",
        score_command=shlex.join(settings.scoring_step.command),
        has_guard=task.guard is not None,
        bench=settings.bench,
        in_place=one_line(", ".join(task.in_place)),
        test=settings.test,
        keeps_output=task.keeps_output,
        has_rebuilds=settings.rebuild,
        machine=machine,
        memory_mb=settings.candidate_step.memory_mb,
        case_format=settings.cases,
        read_only=read_only,
    )
    # The template that inserts this text supplies the last line feed.
    return text.removesuffix("\n")


def measurements_of(candidate: ScoredCandidate, prefix: str = "") -> dict[str, str]:
    """A candidate's metrics and score, by the names under which a role may cite them."""
    values = candidate.measurement.metrics | {"score": format_score(candidate.score)}
    return {prefix + name: value for name, value in values.items()}


def format_measurements(measurements: Mapping[str, str]) -> str:
    return "\n".join(f"{name}{labels.EQUALS}{value}" for name, value in measurements.items())
