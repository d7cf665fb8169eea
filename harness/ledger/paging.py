"""Reading a long list one page at a time.

A page is named by the row next to it, and not by a number. So a late page is as quick to read as the first,
and it keeps its rows while new ones arrive.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")

PAGE_SIZE = 50


@dataclass(frozen=True, kw_only=True)
class PageRequest:
    """Which page of a list to read. With neither `after` nor `before`, that is the first."""

    sort: str = "started"
    ascending: bool = False
    after: int | None = None
    """The number of the row that the page follows."""
    before: int | None = None
    size: int = PAGE_SIZE


@dataclass(frozen=True)
class Page(Generic[T]):
    """Some rows, with the `before` and `after` of the pages next to them. Those are None at the ends."""

    rows: list[T]
    previous: int | None
    next: int | None


@dataclass(frozen=True, kw_only=True)
class ListQuery:
    """The SQL of a list. The rows are numbered by the row ids of `table`."""

    table: str
    joins: str = ""
    columns: str
    runs: str | None = None
    """A condition on `run_id`. Each of those runs is read apart, since the indexes are ordered by run."""
    conditions: Sequence[str]
    parameters: Mapping[str, object]
    sort_value: str | None
    """What the rows are sorted by, before their numbers. Rows for which it is null are left out."""


def read_page(db: sqlite3.Connection, query: ListQuery, request: PageRequest) -> Page[dict[str, Any]]:
    """Read a page. Each row has the query's columns, by name."""
    is_backwards = request.before is not None
    edge = request.before if is_backwards else request.after
    found = _read_from(db, query, edge, rising=request.ascending != is_backwards, limit=request.size + 1)
    rows = [dict(row) for row in found[: request.size]]
    numbers = [row.pop("number") for row in rows]
    has_more = len(found) > len(rows)
    if is_backwards:
        if not has_more:  # so that the first page is always a full one
            first_page = PageRequest(sort=request.sort, ascending=request.ascending, size=request.size)
            return read_page(db, query, first_page)
        return Page(rows[::-1], previous=numbers[-1], next=numbers[0])
    previous = None if edge is None else next(iter(numbers), edge)
    return Page(rows, previous=previous, next=numbers[-1] if has_more else None)


def _read_from(
    db: sqlite3.Connection, query: ListQuery, edge: int | None, *, rising: bool, limit: int
) -> list[sqlite3.Row]:
    """Read the rows that follow the row `edge` in one direction."""
    number = f"{query.table}.rowid"
    value = query.sort_value
    beyond, direction = (">", "ASC") if rising else ("<", "DESC")

    def read(condition: str, order: Sequence[str], count: int) -> list[sqlite3.Row]:
        source = f"{query.table} {query.joins}"
        where = " AND ".join([*query.conditions, condition])
        first = f"ORDER BY {', '.join(f'{each} {direction}' for each in order)} LIMIT {count:d}"
        if query.runs:
            where = f"""{number} IN (
                SELECT picked.rowid FROM (SELECT run_id AS its_run FROM (SELECT id AS run_id FROM runs)
                                          WHERE {query.runs}) CROSS JOIN {query.table} AS picked
                WHERE picked.rowid IN (
                    SELECT {number} FROM {source} WHERE run_id = its_run AND {where} {first}))"""
        statement = f"SELECT {number} AS number, {query.columns} FROM {source} WHERE {where} {first}"
        return db.execute(statement, {**query.parameters, "edge": edge}).fetchall()

    # A first page has a condition that is always true, so that SQLite picks the index that has the order.
    if value is None:
        return read(f"{number} > 0" if edge is None else f"{number} {beyond} :edge", [number], limit)
    if edge is None:
        return read(f"{value} > -9e999", [value, number], limit)
    # Ties are read apart, since one comparison of both columns would step through all of them.
    edge_value = f"(SELECT {value} FROM {query.table} WHERE rowid = :edge)"
    ties = read(f"{value} = {edge_value} AND {number} {beyond} :edge", [number], limit)
    return ties + read(f"{value} {beyond} {edge_value}", [value, number], limit - len(ties))
