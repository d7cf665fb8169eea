"""One request for a page: the ledger as it stands, and what the address asks for, checked."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from starlette.requests import Request
from starlette.status import HTTP_400_BAD_REQUEST, HTTP_404_NOT_FOUND

from harness.dashboard.activity import ActivityTracker
from harness.dashboard.addresses import address
from harness.errors import ConfigError
from harness.ledger import runs
from harness.ledger.paging import PageRequest
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.ledger.scope import Scope
from harness.paths import task_folder
from harness.reports.views.report import Report
from harness.reports.views.scope import resolve_scope, scope_of
from harness.text import one_line
from harness.times import parse_moment

MAX_SEARCH_CHARACTERS = 200
_MAX_NUMBER_DIGITS = 18  # a longer number may not fit SQLite's integers
_SCOPE_NAMES = ("run", "task", "since", "all")


class PageError(Exception):
    """An address that leads to no page. The message is for the reader."""

    def __init__(self, message: str, status: int = HTTP_400_BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


class Visit:
    """What a page is made from. It must not outlive its reader."""

    def __init__(self, reader: LedgerReader, request: Request, tracker: ActivityTracker) -> None:
        self.reader = reader
        self.db = reader.db
        self.request = request
        self.query = request.query_params
        self.tracker = tracker

    @cached_property
    def report(self) -> Report:
        """The report on the scope that the address names, or else on the default run."""
        if not any(name in self.query for name in _SCOPE_NAMES) and (run := self._default_run()):
            return Report(self.reader, scope_of(run))
        return Report(self.reader, self.named_scope())

    def named_scope(self) -> Scope:
        """Return the scope that the address names. With none, that is the latest run of any kind."""
        run_id = self.text("run")
        task = self.task()
        since = self._since()
        try:
            scope = resolve_scope(
                self.reader, run_id=run_id, task=task, since=since, everything="all" in self.query
            )
        except ConfigError:
            missing = f"no runs of the task {task}" if task else f"no run {one_line(run_id)!r}"
            raise PageError(f"This ledger has {missing}.", HTTP_404_NOT_FOUND) from None
        if self.choice("book", ("real", "rehearsal")) == "rehearsal" and not scope.run_id:
            return replace(scope, mode="rehearsal")
        return scope

    def scope_query(self, scope: Scope) -> dict[str, str]:
        """Return the query that names a scope. A period stays as it was typed, so that `24h` moves on."""
        if scope.run_id:
            return {"run": scope.run_id}
        query = {"task": scope.task or "", "since": self.text("since")}
        query["all"] = "" if any(query.values()) else "1"
        query["book"] = "rehearsal" if scope.mode == "rehearsal" else ""
        return {name: value for name, value in query.items() if value}

    def link(self, path: str, **query: object) -> str:
        """Return the address of another page on the same scope."""
        return address(path, **self.scope_query(self.report.scope), **query)

    def address_with(self, **changes: object) -> str:
        """Return this page's address with some values changed. A list goes back to its first page."""
        kept = {name: value for name, value in self.query.items() if name not in ("token", "after", "before")}
        if "all" in kept:
            kept["all"] = "1"
        return address(self.request.url.path, **{**kept, **changes})

    def text(self, name: str) -> str:
        return self.query.get(name, "")

    def task(self) -> str:
        """Return the task that the address names, spelled as the ledger knows it. Empty if there is none."""
        typed = self.text("task")
        try:
            return typed and str(task_folder(Path(typed)))
        except (ValueError, OSError, RuntimeError):
            raise PageError(f"{one_line(typed)!r} is not a folder's path.") from None

    def words(self) -> str:
        """Return what the reader is searching for."""
        if len(self.text("q")) > MAX_SEARCH_CHARACTERS:
            raise PageError(f"A search takes at most {MAX_SEARCH_CHARACTERS} characters.")
        return self.text("q").strip()

    def choice(self, name: str, allowed: Collection[str], default: str = "") -> str:
        value = self.text(name)
        if value and value not in allowed:
            raise PageError(f"In this address, {name} must be one of: {', '.join(allowed)}.")
        return value or default

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value and not (value.isascii() and value.isdigit() and len(value) <= _MAX_NUMBER_DIGITS):
            raise PageError(f"In this address, {name} must be a whole number.")
        return int(value) if value else None

    def page_request(self, sorts: Collection[str]) -> PageRequest:
        return PageRequest(
            sort=self.choice("sort", sorts, default="started"),
            ascending=self.choice("order", ("ascending", "descending")) == "ascending",
            after=self.number("after"),
            before=self.number("before"),
        )

    def _since(self) -> float | None:
        try:
            return parse_moment(self.query["since"]) if "since" in self.query else None
        except ConfigError as error:
            raise PageError(f"{error}.") from None

    def _default_run(self) -> RunRow | None:
        """Return a search that is running, a real one first, or else the latest."""
        searches = [run for run in runs.running(self.db) if run.kind == "research"]
        alive = [run for run in searches if self.reader.status_files(run.id).is_alive()]
        return max(alive, key=lambda run: run.book == "real", default=None) or runs.latest_research(self.db)
