"""A research run: a search for a better program, in which only confirmed and judged gains count.

Start with `loop.py`, which takes one candidate from proposal to promotion. `lanes.py` runs many at once,
`config.py` and `run.py` set a run up, and `wiring.py` connects its parts.
"""
