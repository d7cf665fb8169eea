"""Finding things in a brief's text, which is all that a stand-in is given, just as for a model."""

import re
from itertools import pairwise
from typing import NamedTuple

from harness.research.prompts import labels

# What `harness.contracts.brief.as_data` writes.
_DATA_BLOCK = re.compile(r"<(?P<tag>data-\w+) (?P<label>[^\n]*)>\n(?P<text>.*?)\n</(?P=tag)>", re.DOTALL)
_BULLET = "- "


class FailedAttempt(NamedTuple):
    """One of the failed attempts that a brief lists."""

    idea: str
    outcome: str
    """Begins with the candidate's status."""


class BriefReader:
    """Looks up the parts of one brief by the labels that the templates give them."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.blocks = {block["label"]: block["text"] for block in _DATA_BLOCK.finditer(text)}
        """The text of each data block, by its label."""

    def editable_files(self) -> dict[str, str]:
        """Those that the brief shows, and those that it names and a tool has shown since."""
        read = {path: self.blocks[path] for path in self.named_files() if path in self.blocks}
        return self._files(labels.EDITABLE_FILE) | read

    def named_files(self) -> list[str]:
        """The editable files of a program that is too large for the brief, the most relevant first."""
        line = self._text.partition(f"\n{labels.NAMED_FILES}")[2].partition("\n")[0]
        return line.split(", ") if line else []

    def read_only_files(self) -> dict[str, str]:
        return self._files(labels.READ_ONLY_FILE)

    def rewritten_files(self) -> dict[str, str]:
        """The old version of each file that a judge is shown whole, in place of its diff."""
        return self._files(labels.OLD_FILE)

    def measurements(self) -> dict[str, str]:
        lines = self.blocks[labels.MEASUREMENTS].split("\n")
        rows = (line.rpartition(labels.EQUALS) for line in lines)
        return {name: value for name, _, value in rows if name}

    def failed_attempts(self) -> list[FailedAttempt]:
        lines = self.blocks.get(labels.ATTEMPTS, "").split("\n")
        return [
            FailedAttempt(first.removeprefix(_BULLET), second.removeprefix(labels.OUTCOME))
            for first, second in pairwise(lines)
            if first.startswith(_BULLET) and second.startswith(labels.OUTCOME)
        ]

    def case_format(self) -> str:
        """The task's own description of how to write a counterexample."""
        after_heading = self._text.partition(labels.CASE_FORMAT_HEADING)[2]
        return after_heading.partition("\n# ")[0]

    def lane_count(self) -> int:
        """How many lanes an adviser is asked to direct."""
        after_label = self._text.rpartition(labels.LANE_COUNT)[2]
        return int(after_label.split()[0])

    def _files(self, prefix: str) -> dict[str, str]:
        return {
            label.removeprefix(prefix): text
            for label, text in self.blocks.items()
            if label.startswith(prefix)
        }
