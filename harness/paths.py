"""Where the ledger, the route tables and the contracts are found."""

import os
import shlex
from pathlib import Path

import platformdirs

from harness.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the defaults inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "_defaults" if (_PACKAGE / "_defaults").is_dir() else _PACKAGE.parent
EXAMPLE_TASK = SHIPPED / "examples" / "modular-adder"
_MARKER_FILES = {
    "harness": ["task.toml"],
    "OpenEvolve": ["evaluator.py", "initial_program.*"],
    "ShinkaEvolve": ["evaluate.py", "initial.*"],
    "ECDSA.fail": ["benchmark.json"],
}


def nearest_workspace(task: Path | None = None) -> Path | None:
    """The workspace that holds the current folder, or else the one that holds `task`."""
    starts = [Path.cwd()]
    if task:
        starts.append(task_folder(task))
    folders = (folder for start in starts for folder in (start, *start.parents))
    return next(filter(_is_workspace, folders), None)


def _is_workspace(folder: Path) -> bool:
    """Whether the folder has `ledger/`, and `routes/` that is empty or holds a route table.

    A web application may have source folders with the same names.
    """
    routes = folder / "routes"
    return (
        routes.is_dir()
        and _may_be_ledger(folder / "ledger")
        and (any(routes.glob("*.toml")) or not any(routes.glob("*")))
    )


def _may_be_ledger(folder: Path) -> bool:
    """Whether a folder holds a ledger or waits for one. A repository may have source code under that name."""
    if not folder.is_dir():
        return False
    return (folder / "ledger.db").exists() or all(
        path.suffix in ("", ".md", ".lock") for path in folder.glob("*")
    )


def ledger_folder(chosen: str | os.PathLike[str] | None, task: Path | None = None) -> Path:
    """The ledger's folder: the one `chosen`, else the workspace's, else the user's own."""
    if named := chosen or os.environ.get("HARNESS_LEDGER"):
        return Path(os.path.expanduser(named)).resolve()
    if workspace := nearest_workspace(task):
        return (workspace / "ledger").resolve()
    return (platformdirs.user_data_path("falsify-harness") / "ledger").resolve()


def ledger_option(folder: Path) -> str:
    """Return the option that names a ledger, if a command run here would look in another."""
    return "" if ledger_folder(None) == folder else f" --ledger {shlex.quote(str(folder))}"


def folders_named(name: str, task: Path | None = None) -> list[Path]:
    """The workspace's folder of that name, then the shipped one."""
    return [root / name for root in (nearest_workspace(task), SHIPPED) if root]


def is_installed(folder: Path) -> bool:
    """Whether a folder is inside the installed package, as a wheel's examples are."""
    return folder.is_relative_to(_PACKAGE)


def task_folder(given: Path) -> Path:
    """The absolute folder of a task, given that folder or its task.toml. The ledger knows a task by it."""
    given = Path(os.path.expanduser(given))
    return (given.parent if given.name == "task.toml" else given).resolve()


def format_of(folder: Path) -> str | None:
    """The name of the tool whose task format the folder has. None if it is not a task."""
    for tool, patterns in _MARKER_FILES.items():
        if all(any(folder.glob(pattern)) for pattern in patterns):
            return tool
    return None


def defining_file(folder: Path) -> str | None:
    """The name of the file that says most about which task this is. None if the folder is no task."""
    tool = format_of(folder)
    return _MARKER_FILES[tool][0] if tool else None


def existing_task(given: Path) -> Path:
    """Like `task_folder`, but raise `ConfigError` if there is no task there."""
    folder = task_folder(given)
    if not os.path.isdir(folder):
        problem = "not a folder" if os.path.exists(folder) else "not found"
        raise ConfigError(f"{folder}: {problem}; name the task's folder, or make one with harness init DIR")
    if not format_of(folder):
        raise ConfigError(
            f"{folder / 'task.toml'}: not found; a task is a folder with a task.toml, "
            "or with evaluator.py and initial_program.*, evaluate.py and initial.*, or benchmark.json. "
            "For a repository, name its benchmark with --bench"
        )
    return folder
