"""What the pages of candidates, calls and runs share: filters, a search, sorting and paging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.dashboard.cells import SortLink
from harness.dashboard.frame import Choice
from harness.dashboard.visit import MAX_SEARCH_CHARACTERS, Visit
from harness.ledger.paging import Page, PageRequest
from harness.reports.page import Table
from harness.text import as_words


@dataclass(frozen=True, kw_only=True)
class PagedList:
    """One page of a list, with its controls."""

    table: Table
    filters: Mapping[str, Sequence[Choice]]
    """Rows of choices, by their label."""
    words: str
    search_hint: str
    search_address: str
    """The list's address without its search."""
    first: str | None
    previous: str | None
    next: str | None
    max_search_characters: int = MAX_SEARCH_CHARACTERS


def paged_list(
    visit: Visit,
    table: Table,
    found: Page[Any],
    request: PageRequest,
    *,
    sorts: Mapping[str, str],
    filters: Mapping[str, Sequence[Choice]],
    search_hint: str,
) -> PagedList:
    """Add the controls to a page's table. `sorts` gives the sort for each header that has one."""
    headers = [
        _sort_link(visit, each, sorts[each], request) if each in sorts else each for each in table.headers
    ]
    return PagedList(
        table=replace(table, headers=headers),
        filters={label: choices for label, choices in filters.items() if choices},
        words=visit.text("q"),
        search_hint=search_hint,
        search_address=visit.address_with(q=None),
        first=None if found.previous is None else visit.address_with(),
        previous=None if found.previous is None else visit.address_with(before=found.previous),
        next=None if found.next is None else visit.address_with(after=found.next),
    )


def filter_choices(
    visit: Visit, name: str, counts: Mapping[str, int | None], *, always: bool = False
) -> list[Choice]:
    """Return a choice for each value of a filter, after one for any.

    A single value would filter nothing out, so then there are no choices, unless they are `always` wanted.
    """
    current = visit.text(name)
    values = {**counts, **({current: None} if current and current not in counts else {})}
    if len(values) < 2 and not (current or always):
        return []
    choices = [
        Choice(as_words(value), visit.address_with(**{name: value}), value == current, count)
        for value, count in values.items()
    ]
    return [Choice("any", visit.address_with(**{name: None}), not current), *choices]


def _sort_link(visit: Visit, header: str, sort: str, request: PageRequest) -> SortLink:
    is_current = sort == request.sort
    order = "ascending" if is_current and not request.ascending else None
    link = SortLink(header, visit.address_with(sort=sort, order=order))
    if is_current:
        link.order = "ascending" if request.ascending else "descending"
    return link
