"""The task model and its loaders, under one name until their users import each from its own module."""

from harness.research.task.definition import Program, Task, fingerprint
from harness.research.task.loading import files_of_copy, load_copy, load_task

__all__ = ["Program", "Task", "files_of_copy", "fingerprint", "load_copy", "load_task"]
