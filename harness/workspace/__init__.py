"""Copies of the user's files: what goes into one, how a command runs in it, and how changes come back."""
