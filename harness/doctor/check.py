"""`Check`, one finding of `harness doctor`, and printing a list of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from harness.errors import ConfigError
from harness.text import both_ends, counted, one_line

CheckSection = Literal["machine", "provider", "link", "route", "cluster", "task", "live"]
CheckStatus = Literal["ok", "absent", "warning", "problem"]
"""Only a problem makes the command fail. "absent" is for something optional that is not set up."""

_HEADINGS: dict[CheckSection, str] = {
    "machine": "Machine",
    "provider": "Providers",
    "link": "Links",
    "route": "Routes",
    "cluster": "Cluster",
    "task": "Task",
    "live": "The roles of a run, as tried live",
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


def problem_from(error: ConfigError, *, section: CheckSection, name: str, fix: str | None = None) -> Check:
    """Make a check of an error. `fix` is for an error that has none of its own."""
    detail = both_ends(error.problem, _MAX_TEXT_LENGTH)
    return Check(section=section, name=name, status="problem", detail=detail, fix=error.fix or fix)


def print_checks(checks: Sequence[Check]) -> None:
    """Print the checks under their sections' headings."""
    for section, group in groupby(checks, lambda check: check.section):
        rows = list(group)
        name_width = max(len(check.name) for check in rows)
        print(_HEADINGS[section])
        for check in rows:
            print(_format_row(check, name_width))


def print_total(checks: Sequence[Check], bill: str | None, *, is_summary: bool) -> None:
    """Count the problems, and say what the command cost. `bill` is None if it sent no request to a model."""
    problems = sum(check.status == "problem" for check in checks)
    print(f"\n{counted(problems, 'problem')}. What is absent is optional. {bill or 'Nothing was spent'}.")
    if is_summary:
        print("--all lists every provider, link and route, with prices, and how to set up what is absent.")


def with_fix(detail: str, fix: str | None) -> str:
    """A finding and its fix, as one printable line."""
    text = one_line(detail, _MAX_TEXT_LENGTH)
    return f"{text.removesuffix('.')}. Fix: {one_line(fix, _MAX_TEXT_LENGTH)}" if fix else text


def _format_row(check: Check, name_width: int) -> str:
    text = with_fix(check.detail, check.fix)
    return f"  {check.status:<8}{one_line(check.name):<{name_width}}  {text}"
