"""Model-free stand-ins for the three core roles. Each works from the brief alone, as a model would."""

import re
from collections import Counter
from itertools import islice, product
from threading import Lock
from typing import Any

from harness.contracts.envelopes.base import Edit, Evidence
from harness.contracts.envelopes.research import MAX_CASES, Attack, Proposal, Review
from harness.research.prompts.briefs import CASE_FORMAT, DIFF, EDITABLE
from harness.research.rehearsal.mutations import Mutation, mutations
from harness.text import digest

_SUSPECT = re.compile(r"\b(eval|exec|__import__|subprocess|socket|HARNESS_SEED|HARNESS_CASES)\b")
_INTEGER = re.compile(r"(?<![\w.])\d{1,100}(?!\w|\.\d)")


def data_in(brief: str) -> dict[str, str]:
    """The text of each block that a brief marks as data, by its label."""
    blocks = re.findall(r"<(data-\w+) ([^\n]*)>\n(.*?)\n</\1>", brief, flags=re.DOTALL)
    return {label: text for _, label, text in blocks}


def program_in(brief: str) -> dict[str, str]:
    return {k.removeprefix(EDITABLE): v for k, v in data_in(brief).items() if k.startswith(EDITABLE)}


def reasoned(why: str) -> dict[str, Any]:
    return {"why": why, "evidence": [Evidence(kind="argument", ref="", text=why)]}


class Mutator:
    """The engineer: for each program that it is shown, it proposes the next untried mutation."""

    def __init__(self) -> None:
        self._tried: Counter[str] = Counter()
        self._lock = Lock()

    def __call__(self, brief: str) -> Proposal:
        files = program_in(brief)
        with self._lock:  # the parser is not safe to share between threads either
            options = [(path, mutation) for path, text in files.items() for mutation in mutations(path, text)]
            turn = self._tried[program := digest(repr(files))]
            self._tried[program] += 1
        if turn >= len(options):
            why = "Every mutation of this program has been tried."
            return Proposal(decision="abstain", **reasoned(why))
        path, mutation = options[turn]
        quoted = Evidence(kind="file", ref=path, text=files[path].split("\n")[mutation.line])
        why = f"{path}, line {mutation.line + 1}: {mutation.idea}."
        edit = as_edit(path, files[path], mutation)
        return Proposal(decision="propose", why=why, evidence=[quoted], edits=[edit])


def as_edit(path: str, text: str, mutation: Mutation) -> Edit:
    """With as many lines above as make the old text unique."""
    lines = text.split("\n")
    at = mutation.line
    for start in range(at, -1, -1):
        old = "\n".join(lines[start : at + 1])
        if text.find(old) == text.rfind(old):
            return Edit(path=path, old=old, new="\n".join([*lines[start:at], mutation.replacement]))
    return Edit(path=path, old="", new="\n".join([*lines[:at], mutation.replacement, *lines[at + 1 :], ""]))


def hunt_edge_cases(brief: str) -> Attack:
    """The falsifier: it puts extreme values into the example that the task's `cases` quotes."""
    described = brief.partition(CASE_FORMAT)[2].partition("\n# ")[0]
    example = re.search(r"[\"`]([^\"`]*\d[^\"`]*)[\"`]", described)
    cases = []
    if example and (numbers := [int(number) for number in _INTEGER.findall(example[1])]):
        template = _INTEGER.sub("{}", example[1].replace("{", "{{").replace("}", "}}"))
        extremes = dict.fromkeys([max(numbers), 1, 0, max(numbers) // 2 + 1])
        cases = [template.format(*row) for row in islice(product(extremes, repeat=len(numbers)), MAX_CASES)]
    why = f"Trying {len(cases)} extreme inputs." if cases else "The task quotes no example input to vary."
    return Attack(decision="survive", **reasoned(why), cases=cases)


def check_rules(brief: str) -> Review:
    """The reviewer: it reads the diff for code that reaches outside the problem."""
    lines = data_in(brief)[DIFF].split("\n")
    added, removed = (set(_SUSPECT.findall("\n".join(x for x in lines if x[:1] == mark))) for mark in "+-")
    if suspect := sorted(added - removed):
        why = f"The change brings in {', '.join(suspect)}."
        return Review(decision="reject", **reasoned(why))
    measured = Evidence(kind="measurement", ref="score", text="The gain held on fresh seeds.")
    return Review(
        decision="approve", why="The diff breaks none of the stand-in's rules.", evidence=[measured]
    )
