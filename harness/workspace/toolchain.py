"""What a command in a copy gets from this machine: programs, installed packages and an environment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.sandbox.readable_paths import search_path
from harness.workspace.host import SandboxHost
from harness.workspace.listing import FolderListing
from harness.workspace.patterns import outermost
from harness.workspace.python_imports import import_roots
from harness.workspace.shell import words_in
from harness.workspace.tools import find_tools


@dataclass(frozen=True)
class Toolchain:
    """All that a command in a copy may use, apart from the copy's own files."""

    readable: Sequence[Path]
    environment: Mapping[str, str]
    import_roots: Sequence[str] = ()
    """Folders, relative to the top of the copy, that Python searches before its installed packages."""
    links: Mapping[str, Path] = field(default_factory=dict)
    """Symbolic links to make, each to a readable path. A link may be beside the copy, as in `../data`."""
    masked: Sequence[Path] = ()
    """Secret files inside the readable paths."""
    devices: Sequence[Path] = ()
    python: str = "python"
    """The interpreter to run where a task's command starts with `python`."""
    position: str = "work"
    """The copy's path inside its scratch folder. It is deep enough for the links beside the copy."""


def repository_toolchain(listing: FolderListing, commands: Sequence[str], host: SandboxHost) -> Toolchain:
    """Build a repository's toolchain: its own installed packages, and the programs that `commands` name."""
    links = {name: listing.folder / name for name in listing.packages}
    words = [word for command in commands for word in words_in(command)]
    tools = find_tools(listing.folder, names=listing.files, packages=links.values(), words=words)
    roots = [*import_roots(listing.folder, listing.files, tools.readable), "src", "."]
    readable = outermost(host.without_private([*tools.readable, *host.software]))
    environment = {
        "PATH": os.pathsep.join([*tools.bin_folders, search_path("", readable)]),
        "LANG": "C.UTF-8",
        **tools.variables,
    }
    return Toolchain(
        readable=readable, environment=environment, import_roots=list(dict.fromkeys(roots)), links=links
    )
