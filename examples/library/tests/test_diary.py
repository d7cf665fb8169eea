"""What a diary must go on doing, however it is sped up."""

import unittest

from diary import Diary, Span


def busy_with(*bookings: Span) -> list[Span]:
    diary = Diary()
    for start, end in bookings:
        diary.book(start, end)
    return diary.busy()


class DiaryTest(unittest.TestCase):
    def test_an_empty_diary_is_never_busy(self) -> None:
        self.assertEqual(busy_with(), [])

    def test_busy_times_come_in_order(self) -> None:
        self.assertEqual(busy_with((50, 60), (10, 20), (30, 40)), [(10, 20), (30, 40), (50, 60)])

    def test_bookings_that_touch_are_joined(self) -> None:
        self.assertEqual(busy_with((20, 30), (10, 20)), [(10, 30)])

    def test_a_booking_inside_another_adds_nothing(self) -> None:
        self.assertEqual(busy_with((10, 60), (20, 30), (70, 80), (75, 90)), [(10, 60), (70, 90)])

    def test_a_booking_must_last(self) -> None:
        with self.assertRaises(ValueError):
            busy_with((10, 10))
