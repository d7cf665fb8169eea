"""The briefs of the research roles. Their prose is in `templates/`, and `briefs.py` fills it in."""
