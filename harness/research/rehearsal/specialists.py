"""Model-free stand-ins for the other roles. Each works from the brief alone."""

import re

from harness.contracts.envelopes.base import Edit, Evidence
from harness.contracts.envelopes.research import (
    MAX_KNOBS,
    MAX_POINTS,
    Advice,
    Dissection,
    Knob,
    Proposal,
    Tuning,
)
from harness.research.prompts.briefs import ATTEMPTS, LANES, LESSONS, OWN_CHANGE, READ_ONLY
from harness.research.rehearsal.stand_ins import data_in, program_in, reasoned
from harness.research.task.evolve_blocks import open_lines

_CONSTANT = re.compile(r"[\w :]+= ?(\d{1,9}(?:\.\d+)?);?(?: +(?:#|//).*)?")


def say_nothing(_: str) -> Advice:
    return Advice(decision="abstain", **reasoned("A stand-in has nothing to say here."))


def quote_documents(brief: str) -> Advice:
    """The scout: the first words of each of the task's documents."""
    documents = {
        k.removeprefix(READ_ONLY): v
        for k, v in data_in(brief).items()
        if k.startswith(READ_ONLY) and k.endswith(".md")
    }
    quotes = [
        Evidence(kind="file", ref=path, text=text.strip()[:300])
        for path, text in documents.items()
        if text.strip()
    ][:MAX_POINTS]
    if not quotes:
        return say_nothing(brief)
    return Advice(
        decision="advise", why="From the task's documents.", evidence=quotes, advice=[q.text for q in quotes]
    )


def name_largest_metric(brief: str) -> Advice:
    """The analyst."""
    found = re.findall(r"(?m)^(.+) = (\d+(?:\.\d+)?)$", data_in(brief)["measurements"])
    if not (metrics := {name: float(value) for name, value in found if not name.endswith("score")}):
        return say_nothing(brief)
    point = f"The largest metric is {max(metrics, key=metrics.__getitem__)}."
    return Advice(decision="advise", advice=[point], **reasoned(point))


def list_dead_ends(brief: str) -> Dissection:
    """The dissector: it remembers what the judges refused, and shares the program out among the lanes."""
    data = data_in(brief)
    lanes = int(brief.rpartition(LANES)[2].split()[0])
    refused = re.findall(r"(?m)^- (.*)\n  Outcome: (?:killed|rejected)", data.get(ATTEMPTS, ""))
    lessons = dict.fromkeys([*data.get(LESSONS, "").splitlines(), *(f"Refused: {idea}" for idea in refused)])
    directions = [f"Work on part {lane} of {lanes} of the program." for lane in range(1, lanes + 1)]
    return Dissection(
        decision="direct",
        lessons=[*lessons][-MAX_POINTS:],
        directions=directions,
        **reasoned("From the outcomes."),
    )


def name_constants(brief: str) -> Tuning:
    """The tuner: each line that gives a number a name."""
    knobs = [
        Knob(path=path, old=line, value=found[1], low=float(found[1]) / 2, high=float(found[1]) * 1.5 + 0.01)
        for path, text in program_in(brief).items()
        for line, free in zip(text.split("\n"), open_lines(text), strict=True)
        if free and (found := _CONSTANT.fullmatch(line)) and text.count(line) == line.count(found[1]) == 1
    ][:MAX_KNOBS]
    return Tuning(
        decision="tune" if knobs else "abstain", knobs=knobs, **reasoned(f"{len(knobs)} named constants.")
    )


def replay_change(brief: str) -> Proposal:
    """The combinator: it makes the other candidate's change again, where the same lines are still there."""
    files = program_in(brief)
    edits = []
    path = ""
    for part in re.split(r"(?m)^(\+\+\+ .*|@@ .*)\n", data_in(brief)[OWN_CHANGE]):
        path = part[4:] if part.startswith("+++ ") else path
        old, new = (
            "\n".join(x[1:] for x in part.split("\n") if x[:1] in (" ", mark) and x[:3] != mark * 3)
            for mark in "-+"
        )
        if old and old != new and files.get(path, "").count(old) == 1:
            edits.append(Edit(path=path, old=old, new=new))
    why = "Make the other candidate's change here too." if edits else "The two changes overlap."
    return Proposal(decision="propose" if edits else "abstain", edits=edits, **reasoned(why))
