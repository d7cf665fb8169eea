"""A diary that takes bookings, and says when it is busy."""

Span = tuple[int, int]
"""A start and an end, in minutes."""


class Diary:
    """Bookings, which may overlap and may come in any order."""

    def __init__(self) -> None:
        self._bookings: list[Span] = []

    def book(self, start: int, end: int) -> None:
        """Add a booking."""
        if end <= start:
            raise ValueError("a booking must end after it starts")
        self._bookings.append((start, end))
        self._bookings.sort()

    def busy(self) -> list[Span]:
        """The busy times in order, with bookings that touch or overlap joined into one."""
        spans: list[Span] = []
        for start, end in sorted(self._bookings):
            if spans and start <= spans[-1][1]:
                last_start, last_end = spans.pop()
                spans.append((last_start, max(end, last_end)))
            else:
                spans.append((start, end))
        return spans
