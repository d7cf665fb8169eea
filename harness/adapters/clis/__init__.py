"""Agent CLIs: one runner, and a small file for each."""
