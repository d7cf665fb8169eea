"""Checking and reading what a build has left in `$HARNESS_OUT`."""

import os
from pathlib import Path

from harness.files import File, Files
from harness.research.evaluation.step_retry import StepFailedError
from harness.research.task.output_rules import why_not_an_output
from harness.sandbox.scratch import entries_under


def require_plain_files(outputs: Path) -> None:
    """Fail a build that left anything but files and folders.

    Through a link, the scorer would read its own hidden answers as the candidate's.
    """
    try:
        for entry in entries_under([outputs]):
            if not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
                raise StepFailedError("build", "left a link or a special file in $HARNESS_OUT")
    except OSError as error:
        raise _unreadable(error) from error


def read_output(outputs: Path) -> Files:
    """Read the plain files of an output that is to be stored, or fail the build that wrote them."""
    try:
        entries = {
            os.path.relpath(entry.path, outputs): entry
            for entry in entries_under([outputs])
            if entry.is_file(follow_symlinks=False)
        }
        fault = why_not_an_output({name: entry.stat().st_size for name, entry in entries.items()})
        if fault or not entries:
            raise StepFailedError("build", f"left $HARNESS_OUT with {fault or 'no file'}")
        return {name: File(Path(entries[name]).read_bytes()) for name in sorted(entries)}
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> StepFailedError:
    return StepFailedError("build", f"left $HARNESS_OUT unreadable: {error.strerror}")
