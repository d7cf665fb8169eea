"""Tasks: the program to improve, and how it is scored.

A task is a folder. `load_task` reads one into a `Task`, whose settings come from the folder's task.toml or,
for a task that was written for another tool, from one of the `importers`.
"""
