"""Stand-ins for the three core roles: the engineer, the falsifier and the reviewer."""

import re
from collections import Counter
from itertools import islice, product

from harness.contracts.envelopes.base import Edit, Evidence
from harness.contracts.envelopes.research import Attack, Proposal, Review
from harness.research.prompts import labels
from harness.research.rehearsal.brief_reader import BriefReader
from harness.research.rehearsal.mutations import Mutation, mutations
from harness.text import digest

_MAX_CASES = 16
_SUSPECT_NAME = re.compile(r"\b(eval|exec|__import__|subprocess|socket|HARNESS_SEED|HARNESS_CASES)\b")
_INTEGER = re.compile(r"(?<![\w.])\d{1,100}(?!\w|\.\d)")
_QUOTED_EXAMPLE = re.compile(r"[\"`]([^\"`]*\d[^\"`]*)[\"`]")


def as_argument(why: str) -> list[Evidence]:
    """The evidence for an answer that has nothing to cite but its own reason."""
    return [Evidence(kind="argument", ref="", text=why)]


class Mutator:
    """The engineer: for each program that it is shown, it proposes the next untried mutation.

    Call it from one thread only. Neither its counts nor Python's parser is safe to share.
    """

    def __init__(self) -> None:
        self._times_shown: Counter[str] = Counter()

    def __call__(self, brief: BriefReader) -> Proposal:
        if labels.NEAR_MISS in brief.blocks:
            why = "A stand-in cannot repair a change."
            return Proposal(decision="abstain", why=why, evidence=as_argument(why))
        files = brief.editable_files()
        options = [(path, mutation) for path, text in files.items() for mutation in mutations(path, text)]
        # A decimal is usually a setting, where an integer is often a count that the answer must keep.
        options.sort(key=lambda option: not option[1].changes_a_decimal)
        program_digest = digest(repr(files))
        turn = self._times_shown[program_digest]
        self._times_shown[program_digest] += 1
        if turn >= len(options):
            why = "Every mutation of this program has been tried."
            return Proposal(decision="abstain", why=why, evidence=as_argument(why))
        path, mutation = options[turn]
        lines = files[path].split("\n")
        return Proposal(
            decision="propose",
            why=f"{path}, line {mutation.line + 1}: {mutation.idea}.",
            evidence=[Evidence(kind="file", ref=path, text=lines[mutation.line])],
            edits=[_as_edit(path, files[path], mutation)],
        )


def try_extreme_inputs(brief: BriefReader) -> Attack:
    """The falsifier: it puts extreme values into the example that the task's `cases` quotes."""
    example = _QUOTED_EXAMPLE.search(brief.case_format())
    cases = _extreme_variants(example[1]) if example else []
    why = f"Trying {len(cases)} extreme inputs." if cases else "The task quotes no example input to vary."
    return Attack(decision="survive", why=why, evidence=as_argument(why), cases=cases)


def review_diff(brief: BriefReader) -> Review:
    """The reviewer: it rejects a diff that brings in code which reaches outside the problem."""
    diff = brief.blocks.get(labels.DIFF, "")
    new_names = _suspect_names(diff, sign="+") - _suspect_names(diff, sign="-")
    files = brief.editable_files()
    for path, old_text in brief.rewritten_files().items():
        new_names |= set(_SUSPECT_NAME.findall(files[path])) - set(_SUSPECT_NAME.findall(old_text))
    if new_names:
        why = f"The change brings in {', '.join(sorted(new_names))}."
        return Review(decision="reject", why=why, evidence=as_argument(why))
    return Review(
        decision="approve",
        why="The diff breaks none of the stand-in's rules.",
        evidence=[Evidence(kind="measurement", ref="score", text="The gain held on fresh seeds.")],
    )


def _as_edit(path: str, text: str, mutation: Mutation) -> Edit:
    """Write a mutation as an edit, with as many lines above it as make the old text unique."""
    lines = text.split("\n")
    target = mutation.line
    for start in range(target, -1, -1):
        old = "\n".join(lines[start : target + 1])
        if text.find(old) == text.rfind(old):
            new = "\n".join([*lines[start:target], mutation.replacement])
            return Edit(path=path, old=old, new=new)
    whole_file = "\n".join([*lines[:target], mutation.replacement, *lines[target + 1 :], ""])
    return Edit(path=path, old="", new=whole_file)


def _extreme_variants(example: str) -> list[str]:
    """Copies of `example` with its integers replaced by combinations of extreme values."""
    numbers = [int(number) for number in _INTEGER.findall(example)]
    if not numbers:
        return []
    escaped = example.replace("{", "{{").replace("}", "}}")
    pattern = _INTEGER.sub("{}", escaped)
    largest = max(numbers)
    extremes = dict.fromkeys([largest, 1, 0, largest // 2 + 1])
    combinations = product(extremes, repeat=len(numbers))
    return [pattern.format(*values) for values in islice(combinations, _MAX_CASES)]


def _suspect_names(diff: str, sign: str) -> set[str]:
    """The suspect names on those lines of a diff that begin with `sign`."""
    lines = [line for line in diff.split("\n") if line.startswith(sign)]
    return set(_SUSPECT_NAME.findall("\n".join(lines)))
