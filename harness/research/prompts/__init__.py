"""The briefs of the research roles.

Their prose is in `templates/`. `proposer_briefs.py` and `judge_briefs.py` fill it in, and `material.py` has
what they share. Text that many calls share comes first, so that prompt caches hit. Text that a model or a
program wrote is marked as data.
"""
