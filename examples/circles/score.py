"""Checks $HARNESS_OUT/circles.json, a list of [x, y, radius], in exact arithmetic and with no tolerance."""

import json
import os
from fractions import Fraction
from itertools import combinations
from pathlib import Path

COUNT = 26


def measure(text: str) -> dict[str, object]:
    try:
        circles = [
            (Fraction(float(x)), Fraction(float(y)), Fraction(float(r))) for x, y, r in json.loads(text)
        ]
    except (ValueError, TypeError, OverflowError, RecursionError):
        circles = []
    if len(circles) != COUNT:
        return {"valid": False, "feedback": f"circles.json must list {COUNT} of [x, y, radius], all finite"}
    for i, (x, y, r) in enumerate(circles):
        if not 0 < r <= min(x, y, 1 - x, 1 - y):
            return {"valid": False, "feedback": f"circle {i} has no radius, or leaves the square"}
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2:
            return {"valid": False, "feedback": f"circles {i} and {j} overlap"}
    radii = [r for _, _, r in circles]
    metrics = {"smallest_radius": float(min(radii)), "largest_radius": float(max(radii))}
    return {"valid": True, "score": float(sum(radii)), "metrics": metrics}


if __name__ == "__main__":
    file = Path(os.environ["HARNESS_OUT"], "circles.json")
    print(json.dumps(measure(file.read_text(errors="replace") if file.is_file() else "")))
