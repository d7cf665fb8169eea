"""Ranking files by how much they matter to a request, for a prompt that has no room for them all.

The order is:

1. Files that have been edited.
2. Files that the request names, by path or as a module.
3. Files that define an identifier which it names, and then those that a profile names as `path:line`.
4. Files that those import, and files that define one of its plain words.
5. Files that are imported in turn.
6. Files whose paths share its rarer words.
7. The rest: neighbours of the above first, and documents, tests and empty files last.

Imports and definitions are found by patterns that suit most languages, and not by parsing.
"""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from harness.files import Files
from harness.text import clean_text

_TAG_BYTES = 50
"""Room for the tags around each file."""
_IMPORT_DEPTH = 3
# A name that more files have, such as `utils` or `run`, points at none of them.
_MOST_FILES_FOR_A_NAME = 4
_MOST_IDENTIFIERS = 200
_LARGEST_SCANNED_BYTES = 1_000_000
_MOST_PATH_PARTS = 12

_PATH = re.compile(r"\w[\w-]*(?:(?:[./]|::?)[\w-]+)*")
_WORD = re.compile(r"[a-z]{4,}")
# Quoted, called or dotted, or spelled as no plain word is.
_IDENTIFIER = re.compile(
    r"(?<=[`.:])\w+|\b\w+(?=\()|\b[a-zA-Z0-9]*(?:_|[a-z][A-Z])\w+|(?<=[a-z,] )[A-Z][a-z]\w+"
)
_DEFINITION = re.compile(
    rb"(?:def|class|fn|func|function|struct|enum|trait|interface|type) (?:\([^)\n]{0,80}\) )?(\w+)"
)
_C_DEFINITION = re.compile(rb"(?m)^(?:\w[\w *&:]{0,100}[ *&:])?(\w+)\([^;\n]{0,200}$")
_C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".hpp", ".cu")
_PYTHON_IMPORT = re.compile(r"(?m)^[ \t]*from ([\w.]+) import (\([^)]{0,2000}\)|.*)")
_OTHER_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:import|use|(?:pub )?mod) ([\w.:]+)"
    r"""|(?:#include |from |require\(|import )["<']([\w./-]+)"""
)
_DOCUMENT_SUFFIXES = (".md", ".rst", ".txt")
_PACKAGE_FILES = ("__init__", "index", "mod")
_DOCUMENT_OR_TEST = re.compile(r"\.(md|rst|txt|po|lock|svg)$|(^|/)(docs?/|tests?/|test_)|[._]test\.")


class FileRanking:
    """How much each of some files matters to a request, such as a goal with its commands."""

    def __init__(self, files: Files, request: str, profile: str = "") -> None:
        self._files = files
        self._by_name = _index_by_name(files)
        self._named = list(self._files_named(_PATH.findall(request)))
        self._profiled = list(self._files_named(word for word in _PATH.findall(profile) if ":" in word))
        identifiers = list(dict.fromkeys(_IDENTIFIER.findall(request)))[:_MOST_IDENTIFIERS]
        words = list(dict.fromkeys(_WORD.findall(request)))[:_MOST_IDENTIFIERS]
        definers = _find_definitions(files, [*identifiers, *words])
        self._defining = _rarest_first(definers[name] for name in identifiers)
        self._defining_words = _rarest_first(definers[word] for word in words)
        self._word_scores = _score_by_words(files, request)

    def order(self, paths: Iterable[str], edited: Collection[str] = ()) -> list[str]:
        """Sort `paths`, with the most relevant first. They may include new files, among the `edited`."""
        tiers = [sorted(edited), self._named, [*self._defining, *self._profiled]]
        importers = [path for tier in tiers for path in tier]
        for _ in range(_IMPORT_DEPTH):
            importers = list(dict.fromkeys(found for path in importers for found in self._imports_of(path)))
            tiers.append(importers)
        tiers.insert(4, self._defining_words)
        relevant = dict.fromkeys(path for tier in tiers for path in tier)
        places = {path: place for place, path in enumerate(relevant)}
        folders = {posixpath.dirname(path) for tier in tiers[:3] for path in tier}

        def priority(path: str) -> tuple[float, ...]:
            file = self._files.get(path)
            if path in edited or file is None:
                return (0,)
            is_empty = not file.content or file.content.isspace()
            if path in places and not is_empty:
                return (1, places[path])
            return (
                2,
                is_empty,
                path.endswith("__init__.py"),
                bool(_DOCUMENT_OR_TEST.search(path)),
                -self._word_scores.get(path, 0),
                posixpath.dirname(path) not in folders,
                path.count("/"),
                len(file.content),
            )

        return sorted(sorted(paths), key=priority)

    def _files_named(self, names: Iterable[str]) -> Iterator[str]:
        """The files that these paths or modules stand for. A module may be followed by what it defines."""
        for name in names:
            parts = re.split(r"\.|::", name)[:_MOST_PATH_PARTS]
            modules = ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]
            is_path = name not in modules or "/" in name
            guesses = [self._by_name.get(name.partition(":")[0])] if is_path else []
            guesses += [self._module(module) for module in modules]
            found = next(filter(None, guesses), [])
            if len(found) <= _MOST_FILES_FOR_A_NAME:
                yield from (path for path in found if is_path or not _DOCUMENT_OR_TEST.search(path))

    def _module(self, name: str) -> list[str]:
        """The files that an absolute import may mean. `io` is not an `io.py` inside a Python package."""
        found = self._by_name.get(name, [])
        return [path for path in found if f"{path.rpartition(name)[0]}__init__.py" not in self._files]

    def _imports_of(self, path: str) -> Iterator[str]:
        file = self._files.get(path)
        if file is None or len(file.content) > _LARGEST_SCANNED_BYTES or path.endswith(_DOCUMENT_SUFFIXES):
            return
        for name in _imported_names(clean_text(file.content)):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            is_relative = name.startswith(".") or not path.endswith(".py")
            found = (is_relative and self._by_name.get(beside)) or self._module(name)
            if len(found) <= _MOST_FILES_FOR_A_NAME:
                yield from found


def files_that_fit(files: Files, ranked: Iterable[str], room: int) -> list[str]:
    """Take text files in their ranked order, passing over any that no longer fits in `room` bytes."""
    chosen = []
    for path in ranked:
        size = len(files[path].content) + len(path) + _TAG_BYTES
        if size <= room and files[path].text is not None:
            chosen.append(path)
            room -= size
    return chosen


def _find_definitions(files: Files, names: Iterable[str]) -> dict[str, list[str]]:
    """For each name, list the source files that define it."""
    definers: dict[bytes, list[str]] = {name.encode(): [] for name in names}
    for path, file in files.items():
        if len(file.content) <= _LARGEST_SCANNED_BYTES and not _DOCUMENT_OR_TEST.search(path):
            pattern = _C_DEFINITION if path.endswith(_C_SUFFIXES) else _DEFINITION
            for name in definers.keys() & pattern.findall(file.content):
                definers[name].append(path)
    return {name.decode(): paths for name, paths in definers.items()}


def _rarest_first(groups: Iterable[Sequence[str]]) -> list[str]:
    telling = [paths for paths in groups if len(paths) <= _MOST_FILES_FOR_A_NAME]
    return [path for paths in sorted(telling, key=len) for path in paths]


def _index_by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    """Index files by each ending of their path, with and without the suffix, and packages by their folder."""
    index = defaultdict(list)
    for path in paths:
        stem = posixpath.splitext(path)[0]
        module = posixpath.dirname(stem) if posixpath.basename(stem) in _PACKAGE_FILES else stem
        for name in {path, module}:
            parts = name.split("/")[-_MOST_PATH_PARTS:]
            for start in range(len(parts)):
                index["/".join(parts[start:])].append(path)
    index.pop("", None)
    return dict(index)


def _imported_names(text: str) -> Iterator[str]:
    """Yield what a source file imports, each written as a path."""
    for module, members in _PYTHON_IMPORT.findall(text):
        name = module.lstrip(".")
        dots = len(module) - len(name)
        package = ("./" if dots else "") + "../" * (dots - 1) + name.replace(".", "/")
        yield from (posixpath.join(package, member) for member in re.findall(r"\w+", members))
        yield package
    for module, path in _OTHER_IMPORT.findall(text):
        name = path or re.sub(r"\.|::", "/", module).strip("/").removeprefix("crate/")
        yield name
        if "::" in module:  # the last part may be an item of the module
            yield posixpath.dirname(name)


def _score_by_words(paths: Collection[str], request: str) -> dict[str, float]:
    """Score each path by the words that it shares with the request. A word counts for more if it is rare."""
    wanted = set(_WORD.findall(request.lower()))
    holders = defaultdict(list)
    for path in paths:
        for word in wanted.intersection(_WORD.findall(path.lower())):
            holders[word].append(path)
    scores: dict[str, float] = defaultdict(float)
    for _, holding in sorted(holders.items()):
        for path in holding:
            scores[path] += math.log(len(paths) / len(holding))
    return scores
