"""The short list of checks that `harness doctor` prints unless it is asked for them all."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.doctor.check import Check
from harness.text import clip, counted

_MAX_NAMES_CHARACTERS = 70
_ROUTINE_DETAILS = {
    ("provider", "absent"): "not set up: {}",
    ("link", "ok"): "ready",
    ("route", "ok"): "{}",
    ("route", "absent"): "no link works: {}",
}
"""What a group of checks says, by their section and status. Their names go in the braces."""


def summarise_checks(checks: Sequence[Check], main_roles: Collection[str]) -> list[Check]:
    """Make one check of those that ask nothing of the user, and one of those that say the same.

    The routes of `main_roles` always have a line each. A group stands where its first check stood.
    """
    groups: defaultdict[object, list[Check]] = defaultdict(list)
    for check in checks:
        if _is_routine(check, main_roles):
            groups[check.section, check.status].append(check)
        else:
            groups[replace(check, name="") if check.section == "link" else check].append(check)
    return [_as_one(group, main_roles) for group in groups.values()]


def _is_routine(check: Check, main_roles: Collection[str]) -> bool:
    is_main_route = check.section == "route" and check.name in main_roles
    return (check.section, check.status) in _ROUTINE_DETAILS and not is_main_route


def _as_one(group: Sequence[Check], main_roles: Collection[str]) -> Check:
    first = group[0]
    if len(group) == 1:
        return first
    name = counted(len(group), first.section)
    if not _is_routine(first, main_roles):
        return replace(first, name=name)
    names = clip(", ".join(check.name for check in group), _MAX_NAMES_CHARACTERS)
    detail = _ROUTINE_DETAILS[first.section, first.status].format(names)
    return replace(first, name=name, detail=detail, fix=None)
