"""Pair work: models plan, implement and review a change to the user's git repository.

Start at `run.py`, which sets up a run and picks its workflow from `plan.py`, `implement.py`, `review.py`
and `tournament.py`. All work is done on copies, and only `implement.py` writes to the user's own files.
"""
