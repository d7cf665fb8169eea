"""The sandbox, and the lifetime of child processes."""
