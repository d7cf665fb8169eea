"""`Check`, one finding of `harness doctor`, and printing a list of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from harness.text import counted, one_line

CheckSection = Literal["machine", "provider", "link", "route", "task"]
CheckStatus = Literal["ok", "absent", "warning", "problem"]
"""Only a problem makes the command fail. "absent" is for something optional that is not set up."""

_HEADINGS: dict[CheckSection, str] = {
    "machine": "Machine",
    "provider": "Providers",
    "link": "Links",
    "route": "Routes",
    "task": "Task",
}
_MAX_TEXT_LENGTH = 600


@dataclass(frozen=True, kw_only=True)
class Check:
    """What one check found and, if that falls short, how to fix it. The fields are the keys of its JSON."""

    section: CheckSection
    name: str
    status: CheckStatus
    detail: str
    fix: str | None = None


def print_checks(checks: Sequence[Check]) -> None:
    """Print the checks under their sections' headings, and count the problems."""
    for section, group in groupby(checks, lambda check: check.section):
        rows = list(group)
        name_width = max(len(check.name) for check in rows)
        print(_HEADINGS[section])
        for check in rows:
            print(_format_row(check, name_width))
    problems = sum(check.status == "problem" for check in checks)
    print(f"\n{counted(problems, 'problem')}. What is absent is optional. Nothing was spent.")


def _format_row(check: Check, name_width: int) -> str:
    text = one_line(check.detail, _MAX_TEXT_LENGTH)
    if check.fix:
        text += f". Fix: {one_line(check.fix, _MAX_TEXT_LENGTH)}"
    return f"  {check.status:<8}{one_line(check.name):<{name_width}}  {text}"
