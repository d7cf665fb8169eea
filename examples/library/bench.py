"""Fill a diary with a year of bookings, and ask when it is busy."""

import random

from diary import Diary

MINUTES_IN_YEAR = 525_600

chance = random.Random(1)
diary = Diary()
for _ in range(3000):
    start = chance.randrange(MINUTES_IN_YEAR)
    diary.book(start, start + chance.randrange(15, 120))
print(f"busy {len(diary.busy())} times")
