"""Plan, implement, review and tournament, on a git repository."""
