"""Takes the place of AlgoTune's base module, which has many dependencies and can download data."""

from collections.abc import Callable


class Task:
    """A task's own class supplies `generate_problem`, `solve` and `is_solution`."""

    def __init__(self, **_settings: object) -> None:
        self.task_name = type(self).__name__


def register_task(_name: str) -> Callable[[type], type]:
    return lambda task: task
