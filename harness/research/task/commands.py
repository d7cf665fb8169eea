"""Reading a repository's commands for the programs and the files that they name."""

import os
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from harness.errors import ConfigError
from harness.research.task.file import RepositoryStep, TaskFile
from harness.workspace.patterns import matches
from harness.workspace.shell import words_in


def steps_by_name(settings: TaskFile) -> dict[str, RepositoryStep]:
    """Those of `[bench]` and `[test]` that the task has."""
    return {name: step for name, step in (("bench", settings.bench), ("test", settings.test)) if step}


def words_of(step: RepositoryStep) -> list[str]:
    """The words of a step's command, whether it was given as a string or as a list."""
    return words_in(step.text)


def named_files(settings: TaskFile, paths: Collection[str]) -> frozenset[str]:
    """The files among `paths` that the commands name, by path or as a module for `python -m`."""
    steps = steps_by_name(settings).values()
    return frozenset(path for step in steps for path in _possible_paths(words_of(step)) if path in paths)


def refuse_absolute_paths(settings: TaskFile, folder: Path, packages: Collection[str]) -> None:
    """Refuse a command that names the user's own folder, since it would measure that and not a candidate."""
    for name, step in steps_by_name(settings).items():
        for word in filter(os.path.isabs, words_of(step)):
            path = Path(os.path.realpath(os.path.dirname(word)), os.path.basename(word))
            if not path.is_relative_to(folder):
                continue
            relative = str(path.relative_to(folder))
            if not any(matches(relative, package) for package in packages):
                raise ConfigError(
                    f"the {name} command names {word}, but it runs in a copy of that folder: write {relative}"
                )


def _possible_paths(words: list[str]) -> Iterator[str]:
    folder = ""
    for before, word in pairwise(["", *words]):
        if before == "cd":
            folder = os.path.join(folder, word)
        names = [word]
        if before == "-m":
            module = word.replace(".", "/")
            names = [f"{root}{module}{end}" for root in ("", "src/") for end in (".py", "/__main__.py")]
        yield from (os.path.normpath(os.path.join(folder, name)) for name in names)
