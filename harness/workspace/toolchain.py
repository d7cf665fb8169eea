"""What a command in a copy gets from this machine: programs, installed packages and an environment."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.sandbox.readable_paths import files_of_program, installed_software, search_path
from harness.workspace.host import SandboxHost
from harness.workspace.listing import FolderListing
from harness.workspace.patterns import outermost
from harness.workspace.python_imports import import_roots

_INTERPRETERS = ("python3", "node")
# Where each kind of package folder keeps its programs.
_BIN_FOLDERS = {".venv": "bin", "venv": "bin", "node_modules": ".bin"}
# The rest of Cargo's home may hold the user's registry token.
_READABLE_CARGO_PARTS = ("bin", "registry", "git")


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
    """Build a repository's toolchain: its own installed packages, and the programs that start `commands`."""
    links = {name: listing.folder / name for name in listing.packages}
    bin_folders = _bin_folders(links.values())
    needed = [*links.values(), *_paths_for_commands(commands, bin_folders)]
    rust_variables: dict[str, str] = {}
    if "Cargo.toml" in listing.files:
        rust_paths, rust_variables = rust_installation()
        needed += rust_paths
    roots = [*import_roots(listing.folder, listing.files, needed), "src", "."]
    # A path that holds the repository would expose its secret files.
    needed = [path for path in dict.fromkeys(needed) if not listing.folder.is_relative_to(path)]
    readable = outermost(host.without_private([*needed, *host.software]))
    environment = {
        "PATH": os.pathsep.join([*bin_folders, search_path("", readable)]),
        "LANG": "C.UTF-8",
        **rust_variables,
    }
    return Toolchain(
        readable=readable, environment=environment, import_roots=list(dict.fromkeys(roots)), links=links
    )


def rust_installation() -> tuple[list[Path], dict[str, str]]:
    """The paths of the user's Rust toolchains and crates, and the variables by which Cargo finds them."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    rustup_home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    paths = [rustup_home, *(cargo_home / part for part in _READABLE_CARGO_PARTS)]
    variables = {"CARGO_HOME": str(cargo_home), "RUSTUP_HOME": str(rustup_home)}
    return [path for path in paths if path.exists()], variables


def _bin_folders(package_folders: Iterable[Path]) -> list[str]:
    """The folders in which these virtual environments and `node_modules` keep their programs."""
    folders = [path / _BIN_FOLDERS[path.name] for path in package_folders if path.name in _BIN_FOLDERS]
    return [str(folder) for folder in folders if folder.is_dir()]


def _paths_for_commands(commands: Sequence[str], bin_folders: Sequence[str]) -> list[Path]:
    """The paths that it takes to run the usual interpreters, and the first word of each shell command."""
    lookup_path = os.pathsep.join([*bin_folders, *os.get_exec_path()])
    first_words = [command.split()[0] for command in commands if command.split()]
    paths = []
    for name in (*_INTERPRETERS, *first_words):
        if "/" not in name and (program := shutil.which(name, path=lookup_path)):
            with suppress(OSError):
                paths += _paths_for_program(Path(program))
    return paths


def _paths_for_program(program: Path) -> list[Path]:
    """A program's own files, and the installation of any Python that is in the same `bin`."""
    python = program.with_name("python3")
    has_python = python.exists() and python.parent.name == "bin"
    paths = [program.parent, *files_of_program(program)]
    if has_python:
        paths += installed_software(str(python))
    return paths
