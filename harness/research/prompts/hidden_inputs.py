"""Telling a role how a build failed, with nothing that the candidate printed.

Where a task's inputs come from hidden files, a traceback or a stray print may quote them.
"""

import re
import sys

from harness.research.task.model import Task

_FAILED_BUILD = re.compile(r"the build step [^:\n]*")
_FRAME = re.compile(r'(?m)^ +File "([^"\n]+)", line (\d{1,5})\b|^[^\n]*?([\w./-]+):(\d{1,5}):')
_EXCEPTION = re.compile(r"(?m)^([A-Za-z_][\w.]*)(?::|$)")


def for_roles(task: Task, detail: str) -> str:
    """What a role may read of a candidate's outcome."""
    failed = _FAILED_BUILD.search(detail)
    if not (task.has_hidden_inputs and failed) or failed.end() == len(detail):
        return detail
    printed = detail[failed.end() :].removeprefix(": ")
    facts = [detail[: failed.end()]]
    if names := [name for name in _EXCEPTION.findall(printed) if _is_known_exception(task, name)]:
        facts.append(f"with {names[-1]}")
    places = [(a or b, int(m or n)) for a, m, b, n in _FRAME.findall(printed)]
    if places := [(path, line) for path, line in places if path in task.public]:
        facts.append("at {}, line {}".format(*places[-1]))
    return f"{' '.join(facts)}. What it printed is withheld, since it may quote hidden inputs."


def _is_known_exception(task: Task, name: str) -> bool:
    """A name that is neither Python's nor in the task's own code could be made of hidden data."""
    module, _, last = name.rpartition(".")
    found = vars(sys.modules.get(module or "builtins", sys)).get(last)
    if isinstance(found, type) and issubclass(found, BaseException):
        return True
    return not module and any(f"class {last}(".encode() in file.content for file in task.public.values())
