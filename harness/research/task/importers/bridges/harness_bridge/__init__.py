"""The bridges, which run another tool's evaluator as that tool would and write its result in our format.

This code runs in the sandbox, on the task's own Python. It cannot import harness, and may use only the
standard library of Python 3.9.

The build step starts `supervisor.main` with a bridge's name and its options (see `schemas.py`). The bridge
called NAME is the function `run` in `NAME_run.py`:

- A bridge that only starts a command, such as `benchmark`, runs in the supervisor.
- A bridge that loads the task's code, such as `openevolve` or `shinka`, runs in a second process,
  `../worker.py`, which lists its modules. A candidate can patch that process, so those modules bind the
  functions that the result depends on with `from ... import`, before any of the task's code is loaded.

`../openevolve` and `../shinka` stand in for those tools' packages on a Python that lacks them.
"""
