"""Finding out which agent CLI, if any, is running this command."""

import os
from contextlib import suppress

import psutil

from harness.adapters.registry import CLIS
from harness.config import suggest
from harness.errors import ConfigError


def find_drivers(named: str | None) -> frozenset[str]:
    """Several, where one agent runs another."""
    if named is None:
        marked = {name for name, cli in CLIS.items() if any(map(os.environ.get, cli.markers))}
        return frozenset(marked | (_programs_above() & CLIS.keys()))
    if named not in (*CLIS, "none"):
        raise ConfigError(f"--driver: {suggest(named, [*CLIS, 'none'])}")
    return frozenset([named]) - {"none"}


def _programs_above() -> set[str]:
    """Kimi marks its children with nothing. A script's name follows its interpreter's."""
    names = set()
    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            with suppress(psutil.Error):
                words = [os.path.basename(word) for word in process.cmdline()[:2]]
                names |= {process.name(), *words[: 2 if words[:1] == ["node"] else 1]}
    return {name.removesuffix("-code") for name in names}
