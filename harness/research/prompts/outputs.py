"""Showing a role the output of a program, where that is the task's answer."""

from dataclasses import dataclass

from harness.contracts.file_ranking import files_that_fit
from harness.ledger.outputs import OUTPUT_FOLDER, output_of
from harness.research.task.definition import Program

_SHOWN_BYTES = 12_000
_MAX_NAMED = 30


@dataclass(frozen=True, kw_only=True)
class ShownOutput:
    """An output's files, by their paths in a role's copy. It is empty if the program has none."""

    texts: dict[str, str]
    others: list[str]
    """The files that are too large to show, or are not text, each with its size."""

    @property
    def quotable(self) -> dict[str, list[str]]:
        return {path: [text] for path, text in self.texts.items()}


def show_output(program: Program) -> ShownOutput:
    files = {f"{OUTPUT_FOLDER}/{name}": file for name, file in output_of(program).items()}
    readable = [path for path in sorted(files) if files[path].text is not None]
    texts = {path: files[path].text or "" for path in files_that_fit(files, readable, _SHOWN_BYTES)}
    others = [f"{path} ({len(file.content):,} bytes)" for path, file in files.items() if path not in texts]
    if len(others) > _MAX_NAMED:
        others[_MAX_NAMED:] = [f"and {len(others) - _MAX_NAMED:,} more"]
    return ShownOutput(texts=texts, others=others)
