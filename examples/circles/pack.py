"""Circles in rows, each then grown in turn until it touches something."""

import json
import math
import os
from pathlib import Path

ROWS = [5, 5, 6, 5, 5]
SIDE_MARGIN = 0.12
TOP_MARGIN = 0.13
STAGGER = 0.02
FIRST_RADIUS = 0.06


def centres() -> list[tuple[float, float]]:
    points = []
    for row, count in enumerate(ROWS):
        y = TOP_MARGIN + (1 - 2 * TOP_MARGIN) * row / (len(ROWS) - 1)
        for column in range(count):
            x = SIDE_MARGIN + (1 - 2 * SIDE_MARGIN) * column / (count - 1)
            points.append((x + STAGGER * (row % 2), y))
    return points


def pack() -> list[tuple[float, float, float]]:
    points = centres()
    radii = [FIRST_RADIUS] * len(points)
    for i, (x, y) in enumerate(points):
        gaps = [math.dist((x, y), other) - radii[j] for j, other in enumerate(points) if j != i]
        radii[i] = min(x, y, 1 - x, 1 - y, *gaps)
    return [(x, y, radius - 1e-12) for (x, y), radius in zip(points, radii, strict=True)]


if __name__ == "__main__":
    Path(os.environ["HARNESS_OUT"], "circles.json").write_text(json.dumps(pack()))
