"""The table of the notes that the user gave with `harness steer`."""

from collections.abc import Sequence

from harness.ledger.notes import Note
from harness.reports.page import Table
from harness.reports.phrases import describe_moment

_MAX_NOTES_LISTED = 50


def steering_table(notes: Sequence[Note]) -> Table:
    """Tabulate the latest notes, oldest first. The task is named only if there are several."""
    listed = notes[-_MAX_NOTES_LISTED:]
    has_several_tasks = len({note.task for note in listed}) > 1
    rows = [
        [
            "not recorded" if note.given_at is None else describe_moment(note.given_at),
            "still in force" if note.ended_at is None else describe_moment(note.ended_at),
            f"{note.task}: {note.text}" if has_several_tasks else note.text,
        ]
        for note in listed
    ]
    title = (
        "Steering" if len(listed) == len(notes) else f"Steering: the latest {len(listed)} of {len(notes):,}"
    )
    return Table(title, ["Given", "Until", "Note"], rows)
