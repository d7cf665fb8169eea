"""What each lane of a running run waits for, and whether that is taking too long."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.dashboard.activity import Activity
from harness.dashboard.addresses import show_address
from harness.dashboard.cells import Badge, Link
from harness.events.log import describe_event
from harness.ledger import calls
from harness.ledger.calls import CallRow
from harness.ledger.candidates import lane_of
from harness.ledger.runs import RunRow
from harness.reports.page import Block, IdCell, Listing, NoteBlock, Section, Table
from harness.reports.phrases import describe_duration
from harness.reports.views.progress import Progress
from harness.reports.views.report import Report
from harness.text import clock_time, one_line

_TIMES_USUAL_THAT_IS_SLOW = 3
_MIN_SLOW_SECONDS = 30
_SLOW_SECONDS_IF_UNKNOWN = 600
_MAX_TOOL_CHARACTERS = 80
_AWAITED_IN_PHASE = {
    "waiting": "room in the budget, or the other lanes",
    "evaluating": "the build and the scorer",
    "confirming": "measurements on fresh seeds",
    "testing": "the task's tests",
    "costly steps": "the task's costly steps",
    "done": "nothing",
}


def activity_blocks(report: Report, run: RunRow, activity: Activity) -> list[Block]:
    """Lay out what a running run's lanes wait for, its other requests in flight, and its latest log lines."""
    progress = activity.progress
    usual_seconds = {spend.key: spend.mean_seconds for spend in report.spend.by("role")}
    requests = defaultdict[int | None, list[CallRow]](list)
    for request in calls.in_flight(report.reader.db, run.id):
        if request.at >= (run.resumed_at or 0):  # a crash leaves an unmetered call open for ever
            lane = lane_of(request.step)
            requests[lane if lane in progress.lanes else None].append(request)

    rows = []
    for lane, event in sorted(progress.lanes.items()):
        if requests[lane]:
            waiting = _waiting_for_reply(requests[lane][0], usual_seconds)
        else:
            waiting = _waiting_without_request(lane, progress)
        candidate = IdCell(f"{run.id}-{lane}.{event.generation}") if event.generation else ""
        rows.append([f"Lane {lane}", candidate, event.phase, *waiting.cells(is_done=event.phase == "done")])
    for request in requests[None]:
        waiting = _waiting_for_reply(request, usual_seconds)
        rows.append([f"Request {request.id}", "", request.role, *waiting.cells()])

    blocks: list[Block] = [
        Table("Now", ["Who", "Candidate", "Phase", "Waiting for", "For", "Pace"], rows, ["For"])
    ]
    lines = [
        f"{clock_time(each.at.timestamp())} {describe_event(each.event)}" for each in activity.latest_lines
    ]
    if not rows:
        phase = progress.phase or ("measuring the baseline" if run.kind == "research" else "working")
        blocks.append(NoteBlock(f"No request is in flight. Now: {phase}."))
    if lines:
        blocks.append(
            Section("The log's latest lines", [Listing("", "\n".join(reversed(lines)))], folded=True)
        )
    return blocks


@dataclass(frozen=True, kw_only=True)
class _Waiting:
    """What a lane waits for."""

    what: str
    since: float
    usual_seconds: float | None = None
    is_outage: bool = False
    may_last_the_run: bool = False

    def cells(self, *, is_done: bool = False) -> Sequence[str]:
        if is_done:
            return [self.what, "", Badge("done")]
        seconds = time.time() - self.since
        return [self.what, describe_duration(seconds), self._pace(seconds)]

    def _pace(self, seconds: float) -> Badge:
        usual = self.usual_seconds
        if self.is_outage:
            return Badge("outage", "warning")
        if usual is None:
            is_slow = seconds > _SLOW_SECONDS_IF_UNKNOWN and not self.may_last_the_run
            return Badge("slow", "warning") if is_slow else Badge("working", "live")
        if seconds > max(_TIMES_USUAL_THAT_IS_SLOW * usual, _MIN_SLOW_SECONDS):
            return Badge(f"slow: usually {describe_duration(usual)}", "warning")
        return Badge(f"usually {describe_duration(usual)}", "live")


def _waiting_for_reply(request: CallRow, usual_seconds: dict[str, float | None]) -> _Waiting:
    what = request.link
    if request.turn:
        what += f", turn {request.turn}"
    if request.attempt > 1:
        what += f", attempt {request.attempt}"
    return _Waiting(
        what=Link(what, show_address(request.id)),
        since=request.at,
        usual_seconds=usual_seconds.get(request.role),
    )


def _waiting_without_request(lane: int, progress: Progress) -> _Waiting:
    phase = progress.lanes[lane].phase
    if phase == "rebuilding":
        return _Waiting(what="a gain from idle cores", since=progress.since[lane], may_last_the_run=True)
    for wait in progress.waits.values():
        if wait.role == phase:
            what = f"a link that works; the next trial is at {clock_time(wait.next_trial)}"
            return _Waiting(what=what, since=max(wait.since, progress.since[lane]), is_outage=True)
    if tool := progress.tools.get(lane):
        what = one_line(
            f"turn {tool.turn}: {tool.tool} {tool.detail.removeprefix('{}')}", _MAX_TOOL_CHARACTERS
        )
        return _Waiting(what=what, since=progress.since[lane])
    return _Waiting(what=_AWAITED_IN_PHASE.get(phase, "its next step"), since=progress.since[lane])
