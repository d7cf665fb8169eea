"""Showing a change to a role that has one side of it in its brief already.

The diff of a file that was rewritten holds both of its versions. The missing version alone says as much.
"""

from collections.abc import Collection
from dataclasses import dataclass

from harness.contracts.edits import diff
from harness.research.task.definition import Program
from harness.text import clip

# Below this, a diff is clearer than two versions, and costs little.
_LEAST_SAVING_CHARACTERS = 500


@dataclass(frozen=True, kw_only=True)
class Change:
    """Every line by which two programs differ, in the form that is shortest for each file."""

    diff: str
    whole_files: dict[str, str]
    """The missing version of each file that is not in `diff`. It is empty where there is no such file."""

    def clipped(self, limit: int) -> "Change":
        """Cut it to `limit` characters in all. No judge is shown a change that was cut."""
        whole_files = {}
        for path, text in self.whole_files.items():
            if limit > 0:
                whole_files[path] = clip(text, limit)
            limit -= len(text)
        return Change(diff=clip(self.diff, limit) if limit > 0 else "", whole_files=whole_files)


def change_between(before: Program, after: Program, *, missing: Program, shown: Collection[str]) -> Change:
    """`missing` is `before` or `after`, whichever the brief lacks. It has the other's files in `shown`."""
    diffs = []
    whole_files = {}
    for path in sorted(path for path in {*before, *after} if before.get(path) != after.get(path)):
        text = diff(_only(path, before), _only(path, after))
        whole = (missing[path].text or "") if path in missing else ""
        if path in shown and len(whole) + _LEAST_SAVING_CHARACTERS <= len(text):
            whole_files[path] = whole
        elif text:
            diffs.append(text)
    return Change(diff="\n".join(diffs), whole_files=whole_files)


def _only(path: str, program: Program) -> Program:
    return {path: program[path]} if path in program else {}
