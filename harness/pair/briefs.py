"""The words that the roles of a repository are given, and a plan as a person reads it."""

import re
from collections.abc import Collection, Sequence

from harness.contracts.brief import as_data
from harness.contracts.envelopes.base import Envelope
from harness.contracts.envelopes.pair import Plan
from harness.errors import FailClosedError
from harness.files import Files
from harness.pair.checks import CheckResult
from harness.text import clip, one_line

BUNDLE_BYTES = 200_000
MAX_DIFF_CHARACTERS = 400_000
_LISTING_CHARACTERS = 20_000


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


def checks_section(results: Sequence[CheckResult], before: Sequence[CheckResult]) -> str:
    text = ""
    for number, (now, then) in enumerate(zip(results, before, strict=True), 1):
        outcome = (
            "passed" if not now.fault else now.fault + ", as it did before any change" * bool(then.fault)
        )
        text += f"check {number}, `{now.command}`: {outcome}\n"
        text += as_data("its output", now.output) if now.fault and now.output else ""
    return f"# The checks, which the harness ran\n\n{text}\n" if text else ""


def unexcused_section(results: Sequence[CheckResult], before: Sequence[CheckResult]) -> str:
    """Why a check that failed before the change is held against it all the same."""
    text = ""
    for number, (now, then) in enumerate(zip(results, before, strict=True), 1):
        if now.fault and then.fault and not now.is_excused_by(then):
            text += f"check {number} must pass all the same: {why_unexcused(now, then)}\n"
    return as_data("what holds the change back", text) if text else ""


def describe_early_failure(found: CheckResult) -> str:
    """What it means for the change that a check fails before it."""
    if found.tests:
        return f"in the copy, so these cannot show a new fault: {', '.join(found.tests.failed)}"
    if found.lacks:
        cause = f"it may need {', '.join(found.lacks)}, which the copy lacks (see --include)"
    else:
        cause = "it names no failing tests (if it passes for you, see --no-sandbox)"
    return f"the change is held back unless {found.command} passes, since {cause}"


def why_unexcused(now: CheckResult, before: CheckResult) -> str:
    if before.lacks:
        return f"it may need {one_line(', '.join(before.lacks))}, which the copy lacks"
    if not (now.tests and before.tests):
        return "no list of named tests shows that nothing new fails"
    if new := sorted(set(now.tests.failed) - set(before.tests.failed)):
        return f"these tests now fail too: {one_line(', '.join(new), 2000)}"
    return f"{now.tests.passed:,} tests pass, where {before.tests.passed:,} did"


def choose_bundle(files: Files, about: str, first: Collection[str]) -> list[str]:
    """As many as fit: `first`, those that `about` names, those that share its words, and small ones."""
    words = set(re.findall(r"[a-z]{4,}", about.lower()))

    def priority(name: str) -> tuple[bool, bool, int, int]:
        shared = len(words.intersection(re.findall(r"[a-z]{4,}", name.lower())))
        return name not in first, name.rpartition("/")[2] not in about, -shared, len(files[name].content)

    chosen = []
    room = BUNDLE_BYTES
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
        value = getattr(plan, name)
        mark = "{}." if name == "steps" else "-"
        body = (
            value
            if isinstance(value, str)
            else "\n".join(f"{mark.format(n)} {item}" for n, item in enumerate(value, 1))
        )
        parts.append(f"## {name.replace('_', ' ').capitalize()}\n\n{body or 'None.'}\n")
    return "\n".join(parts)
