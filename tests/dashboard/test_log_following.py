"""A run's log is read back into the events that were written, and folded into the run's progress."""

import time
from dataclasses import replace

import pytest

from harness.dashboard.activity import ActivityTracker
from harness.errors import FailureKind
from harness.events.log import LOG_FILE, open_log
from harness.events.reader import LogReader
from harness.events.types import LinkFailed, PhaseStarted, Remark, SearchUpdated
from harness.ledger.runs import RunRow

FIRST = PhaseStarted(phase="engineer", lane=1, generation=1)
SECOND = PhaseStarted(phase="falsifier", lane=2, generation=3)
RUN = RunRow(
    id="run",
    kind="research",
    book="real",
    task="task",
    settings={},
    status="running",
    stop_reason=None,
    started_at=0,
    ended_at=None,
    schedule_id=None,
    resumed_at=None,
    seconds=0,
)


def log(folder, event):
    with open_log(folder, RUN.id, rehearsal=False) as write:
        write(event)


def new_events(reader):
    return [logged.event for logged in reader.read_new()]


@pytest.mark.parametrize(
    "event",
    [
        FIRST,
        SearchUpdated(baseline=100, best=90.5, statuses={"promoted": 1}),
        LinkFailed(
            role="engineer", step="s", link="a:b", attempt=1, kind=FailureKind.TRANSIENT, detail="503"
        ),
        Remark(severity="warning", message="slow", detail="very", facts={"seconds": 9}),
    ],
    ids=lambda event: type(event).__name__,
)
def test_an_event_is_read_back_as_it_was_written(tmp_path, event):
    log(tmp_path, event)
    assert new_events(LogReader(tmp_path)) == [event]


def test_a_missing_log_has_no_events(tmp_path):
    assert new_events(LogReader(tmp_path)) == []


def test_only_new_lines_are_read(tmp_path):
    reader = LogReader(tmp_path)
    log(tmp_path, FIRST)
    assert new_events(reader) == [FIRST]
    log(tmp_path, SECOND)
    assert new_events(reader) == [SECOND]
    assert new_events(reader) == []


def test_a_half_written_line_is_read_once_it_is_whole(tmp_path):
    log(tmp_path, FIRST)
    file = tmp_path / LOG_FILE
    line = file.read_bytes()
    file.write_bytes(line[:20])
    reader = LogReader(tmp_path)
    assert new_events(reader) == []
    file.write_bytes(line)
    assert new_events(reader) == [FIRST]


@pytest.mark.parametrize(
    "line",
    [
        b'{"event": "answered", "level": "debug", "run": "run", "timestamp": "2026-03-01T00:00:00Z"}',
        b'{"type": "FromALaterRelease", "event": "", "level": "info", "run": "run", "rehearsal": false, '
        b'"timestamp": "2026-03-01T00:00:00Z"}',
        b'{"type": "PhaseStarted", "pha',
        b"\0\xff",
    ],
    ids=["no type", "unknown type", "cut short", "not text"],
)
def test_a_line_with_no_known_event_is_skipped(tmp_path, line):
    (tmp_path / LOG_FILE).write_bytes(line + b"\n")
    log(tmp_path, FIRST)
    assert new_events(LogReader(tmp_path)) == [FIRST]


def test_progress_starts_afresh_when_a_run_is_resumed(tmp_path):
    tracker = ActivityTracker()
    log(tmp_path, FIRST)
    assert tracker.activity_of(RUN, tmp_path).progress.lanes == {1: FIRST}

    time.sleep(0.01)
    resumed = replace(RUN, resumed_at=time.time())
    time.sleep(0.01)
    log(tmp_path, SECOND)
    assert tracker.activity_of(resumed, tmp_path).progress.lanes == {2: SECOND}


def test_a_long_log_is_read_back_only_until_every_lane_is_heard_from(tmp_path):
    with open_log(tmp_path, RUN.id, rehearsal=False) as write:
        for event in (replace(FIRST, lane=3), *[FIRST] * 1000, SECOND, *[FIRST] * 400):
            write(event)
    activity = ActivityTracker().activity_of(replace(RUN, settings={"width": 2}), tmp_path)
    assert activity.progress.lanes == {1: FIRST, 2: SECOND}


def test_the_lane_for_rebuilds_does_not_stand_in_for_one_that_is_yet_to_be_heard_from(tmp_path):
    with open_log(tmp_path, RUN.id, rehearsal=False) as write:
        for event in (SECOND, *[FIRST] * 400, PhaseStarted(phase="rebuilding", lane=3)):
            write(event)
    activity = ActivityTracker().activity_of(replace(RUN, settings={"width": 2}), tmp_path)
    assert activity.progress.lanes.keys() == {1, 2, 3}
