"""What an output may be, and which tasks can have one as their answer."""

import re
from collections.abc import Mapping
from pathlib import Path

from harness.errors import ConfigError
from harness.ledger.outputs import OUTPUT_FOLDER, is_in_output_folder
from harness.research.task.definition import Task
from harness.text import one_line

MAX_OUTPUT_BYTES = 10_000_000
MAX_OUTPUT_FILES = 1000
_MAX_NAME_BYTES = 200
# The names go into prompts and into the user's repository, where one such as `.git` has a meaning.
_PLAIN_PART = re.compile(r"[\w+@-][\w.+@-]*")
_BUILD_SECONDS = "HARNESS_BUILD_SECONDS"


def why_not_an_output(sizes: Mapping[str, int]) -> str | None:
    """Say what keeps files of these names and sizes from being stored as an output. None if nothing does."""
    if len(sizes) > MAX_OUTPUT_FILES:
        return f"more than the limit of {MAX_OUTPUT_FILES:,} files"
    if sum(sizes.values()) > MAX_OUTPUT_BYTES:
        return f"more than the limit of {MAX_OUTPUT_BYTES:,} bytes"
    for name in sizes:
        if not all(map(_PLAIN_PART.fullmatch, name.split("/"))) or len(name.encode()) > _MAX_NAME_BYTES:
            return (
                f"a file named {one_line(ascii(name))}, but a name has at most {_MAX_NAME_BYTES} bytes of "
                "letters, digits and . _ - + @, and begins with no dot"
            )
    return None


def check_output_task(task: Task, source: Path) -> None:
    """Refuse a task whose output cannot be the answer."""
    setting = f'{source}: answer = "output"'
    scripts = task.settings.trusted_scripts
    texts = [*scripts, *(task.files[path].text or "" for path in scripts if path in task.files)]
    if any(_BUILD_SECONDS in text for text in texts):
        raise ConfigError(f"{setting} is scored with no build, so its scorer cannot read ${_BUILD_SECONDS}")

    others = {*task.hidden, *scripts, *task.settings.candidate_step.command} & task.files.keys()
    clashes = [path for path in (*sorted(others), *task.settings.editable) if is_in_output_folder(path)]
    if OUTPUT_FOLDER in (*task.files, *task.settings.editable):
        clashes.append(OUTPUT_FOLDER)
    if clashes:
        raise ConfigError(f"{setting} keeps the folder {OUTPUT_FOLDER}/ for the result: move {clashes[0]}")
    if fault := why_not_an_output({name: len(file.content) for name, file in task.own_output.items()}):
        raise ConfigError(f"{setting} begins from the task's {OUTPUT_FOLDER}/, which holds {fault}")
