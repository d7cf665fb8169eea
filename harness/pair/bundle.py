"""Choosing which files to put in a prompt, for a link that has no tools to read them with."""

import re
from collections.abc import Collection

from harness.files import Files

BUNDLE_BYTES = 200_000
_TAG_BYTES = 50
"""Room for the tags around each file."""


def choose_bundle(files: Files, *, prompt: str, first: Collection[str]) -> list[str]:
    """Return the names of as many text files as fit in `BUNDLE_BYTES`.

    The files in `first` have priority. Then come those that the prompt names, those whose paths share the
    most words with the prompt, and the smallest.
    """
    prompt_words = _long_words(prompt)

    def priority(name: str) -> tuple[bool, bool, int, int]:
        is_named = name.rpartition("/")[2] in prompt
        shared_words = len(prompt_words & _long_words(name))
        return name not in first, not is_named, -shared_words, len(files[name].content)

    chosen = []
    room = BUNDLE_BYTES
    for name in sorted(files, key=priority):
        size = len(files[name].content) + len(name) + _TAG_BYTES
        if size <= room and files[name].text is not None:
            chosen.append(name)
            room -= size
    return sorted(chosen)


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
