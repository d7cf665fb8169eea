"""The words that the roles of a repository are given, and a plan as a person reads it."""

import re
from collections.abc import Collection, Sequence

from harness.adapters.base import NotTaken
from harness.contracts.brief import as_data
from harness.contracts.envelopes import Envelope
from harness.contracts.pair_envelopes import Plan
from harness.errors import FailClosedError
from harness.pair.checks import Checked
from harness.pair.worktree import Files
from harness.text import clip, one_line

BUNDLE_BYTES, MAX_DIFF_CHARACTERS = 200_000, 400_000
_LISTING_CHARACTERS, _MOST_NAMED = 20_000, 100


def section(title: str, text: str) -> str:
    """For what a model or a program wrote."""
    return f"# {title}\n\n{as_data(title.lower(), text)}\n" if text else ""


def said(title: str, envelope: Envelope) -> str:
    return section(title, envelope.model_dump_json(indent=1, exclude={"edits", "deleted", "evidence"}))


def diff_section(title: str, patch: str) -> str:
    if len(patch) > MAX_DIFF_CHARACTERS:  # a reviewer who saw part of it would seem to have passed it all
        raise FailClosedError(f"the change is over the limit of {MAX_DIFF_CHARACTERS:,} characters: split it")
    return section(title, patch or "Nothing has changed.")


def unseen_section(names: Sequence[str]) -> str:
    return section("Also changed, but left out of the diff", "\n".join(names))


def describe_not_taken(not_taken: NotTaken) -> str:
    words = {"binary": "not text", "link": "a link", "mode": "its change of mode"}
    named = [f"{path} ({words[why]})" for path, why in not_taken.items()]
    more = len(named) - _MOST_NAMED
    return ", ".join(named[:_MOST_NAMED]) + f", and {more:,} more" * (more > 0)


def checks_section(results: Sequence[Checked], before: Sequence[Checked]) -> str:
    text = ""
    for number, (now, then) in enumerate(zip(results, before, strict=True), 1):
        outcome = (
            "passed" if not now.fault else now.fault + ", as it did before any change" * bool(then.fault)
        )
        text += f"check {number}, `{now.command}`: {outcome}\n"
        text += as_data("its output", now.output) if now.fault and now.output else ""
    return f"# The checks, which the harness ran\n\n{text}\n" if text else ""


def choose_bundle(files: Files, about: str, first: Collection[str]) -> list[str]:
    """As many as fit: `first`, those that `about` names, those that share its words, and small ones."""
    words = set(re.findall(r"[a-z]{4,}", about.lower()))

    def priority(name: str) -> tuple[bool, bool, int, int]:
        shared = len(words.intersection(re.findall(r"[a-z]{4,}", name.lower())))
        return name not in first, name.rpartition("/")[2] not in about, -shared, len(files[name].content)

    chosen, room = [], BUNDLE_BYTES
    for name in sorted(files, key=priority):
        if (size := len(files[name].content) + len(name) + 50) <= room and files[name].text is not None:
            chosen.append(name)
            room -= size
    return sorted(chosen)


def bundle_of(files: Files, chosen: Sequence[str]) -> str:
    text = "# The repository\n\nYou have no tools. These are its files, as they now stand.\n\n"
    text += "".join(as_data(f"file {name}", files[name].text or "") for name in chosen)
    others = "\n".join(map(one_line, sorted(files.keys() - chosen)))
    return f"{text}\n{section('Files that are not shown', clip(others, _LISTING_CHARACTERS))}"


def plan_as_text(plan: Plan) -> str:
    parts = []
    for name in (name for name in Plan.model_fields if name not in Envelope.model_fields):
        value, mark = getattr(plan, name), "{}." if name == "steps" else "-"
        body = (
            value
            if isinstance(value, str)
            else "\n".join(f"{mark.format(n)} {item}" for n, item in enumerate(value, 1))
        )
        parts.append(f"## {name.replace('_', ' ').capitalize()}\n\n{body or 'None.'}\n")
    return "\n".join(parts)
