"""Finding the driver: the agent CLI, if any, that is running this command.

Work is never handed back to the driver.
"""

import os
from contextlib import suppress

import psutil

from harness.adapters.registry import CLIS
from harness.config import suggest
from harness.errors import ConfigError

_NO_DRIVER = "none"


def find_drivers(option: str | None) -> frozenset[str]:
    """The names of the CLIs that are running this command. There are several where one agent runs another.

    `option` is the value of `--driver`, which replaces detection.
    """
    if option is None:
        return frozenset(_clis_marked_in_environment() | _clis_among_parent_processes())
    if option == _NO_DRIVER:
        return frozenset()
    if option not in CLIS:
        raise ConfigError(f"--driver: {suggest(option, [*CLIS, _NO_DRIVER])}")
    return frozenset([option])


def _clis_marked_in_environment() -> set[str]:
    return {name for name, cli in CLIS.items() if any(map(os.environ.get, cli.marker_variables))}


def _clis_among_parent_processes() -> set[str]:
    """Find CLIs by their process names, since Kimi sets no variable for its children."""
    names: set[str] = set()
    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            with suppress(psutil.Error):
                names |= _names_of(process)
    return {name.removesuffix("-code") for name in names} & CLIS.keys()


def _names_of(process: psutil.Process) -> set[str]:
    """The names that a process goes by. Under Node, that includes its script's."""
    words = [os.path.basename(word) for word in process.cmdline()[:2]]
    if words[:1] != ["node"]:
        words = words[:1]
    return {process.name(), *words}
