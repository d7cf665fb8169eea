"""Saying in a line what a task holds, for the start of a run and for `doctor`."""

from collections.abc import Collection

from harness.research.task.checkout import git_refusal
from harness.research.task.definition import Task
from harness.text import first_few, one_line

_MAX_NAMED = 8
_MAX_CHARACTERS = 1000


def name_some(names: Collection[str]) -> str:
    """List the first few names, and count the rest."""
    return one_line(", ".join(first_few(names, _MAX_NAMED)), _MAX_CHARACTERS)


def describe_editable(task: Task) -> str:
    """Name the editable files, or if there are many, the patterns that select them."""
    if len(task.program) <= _MAX_NAMED:
        return name_some(task.program)
    return f"{len(task.program):,} files in {name_some(task.settings.editable)}"


def describe_checkout(task: Task) -> str | None:
    """A warning if a repository's files are not those of a commit, with what follows from that."""
    if not task.checkout:
        if refusal := git_refusal(task.folder):
            return f"git will not read this repository, so no branch can be made: {one_line(refusal)}"
        return "git has no commit of this folder, so a result can be exported, but not as a branch"
    if uncommitted := task.checkout.uncommitted:
        return f"a run takes your files as they are, uncommitted work too: {name_some(uncommitted)}"
    return None
