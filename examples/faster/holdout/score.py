"""Checks every count. The time is the harness's own measurement, and not the candidate's word."""

import bisect
import json
import os
from pathlib import Path


def true_count(numbers: list[int]) -> int:
    seen: list[int] = []
    count = 0
    for number in numbers:
        place = bisect.bisect_right(seen, number)
        count += len(seen) - place
        seen.insert(place, number)
    return count


lists = json.loads(Path(os.environ["HARNESS_IN"], "lists.json").read_text())
given = Path(os.environ["HARNESS_OUT"], "counts.json")
if given.is_file() and given.read_bytes() == json.dumps([*map(true_count, lists)]).encode():
    print(json.dumps({"valid": True, "score": float(os.environ["HARNESS_BUILD_SECONDS"])}))
else:
    print(json.dumps({"valid": False, "feedback": "a count is wrong"}))
