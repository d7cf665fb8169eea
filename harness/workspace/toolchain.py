"""What a copy gets from this machine: programs, installed packages and an environment."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from harness.sandbox.readable_paths import files_of_program, installed_software, search_path
from harness.workspace.host import SandboxHost
from harness.workspace.listing import Listing

_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg")
_INTERPRETERS = ("python3", "node")
_PROGRAM_FOLDERS = {".venv": "bin", "venv": "bin", "node_modules": ".bin"}


@dataclass(frozen=True)
class Toolchain:
    """All that a command in a copy may use, apart from the copy's own files."""

    readable: Sequence[Path]
    environment: Mapping[str, str]
    import_roots: Sequence[str] = ()
    """Folders, from the top of the copy, in which Python looks before its installed packages."""
    links: Mapping[str, Path] = field(default_factory=dict)
    """Readable paths, by where the copy finds them. That may be beside it, as in `../data`."""
    masked: Sequence[Path] = ()
    """Secret files inside the readable paths."""
    devices: Sequence[Path] = ()
    python: str = "python"
    """What a task's commands mean by that word."""
    position: str = "work"
    """The copy's path in its scratch folder: deep enough for the links beside it."""


def repository_toolchain(listing: Listing, commands: Sequence[str], host: SandboxHost) -> Toolchain:
    """A repository's own installed packages, and the programs that start its shell `commands`."""
    links = {name: listing.folder / name for name in listing.packages}
    readable = [*links.values()]
    own = (path / _PROGRAM_FOLDERS[path.name] for path in readable if path.name in _PROGRAM_FOLDERS)
    folders = [str(programs) for programs in own if programs.is_dir()]
    where = os.pathsep.join([*folders, *os.get_exec_path()])
    for word in (*_INTERPRETERS, *(word for command in commands for word in command.split()[:1])):
        if "/" not in word and (program := shutil.which(word, path=where)):
            with suppress(OSError):
                readable += _needed_by(Path(program))
    rust, rust_homes = rust_installation() if "Cargo.toml" in listing.files else ([], {})
    readable += rust
    roots = import_roots(listing.folder, listing.files, readable)
    readable = [path for path in dict.fromkeys(readable) if not listing.folder.is_relative_to(path)]
    readable = outermost(host.without_private([*readable, *host.software]))
    environment = {
        "PATH": os.pathsep.join([*folders, search_path("", readable)]),
        "LANG": "C.UTF-8",
        **rust_homes,
    }
    return Toolchain(readable, environment, list(dict.fromkeys([*roots, "src", "."])), links)


def rust_installation() -> tuple[list[Path], dict[str, str]]:
    """The user's Rust toolchains and crates, without their registry token, and their variables."""
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    parts = [rustup, *(cargo / part for part in ("bin", "registry", "git"))]
    return [part for part in parts if part.exists()], {"CARGO_HOME": str(cargo), "RUSTUP_HOME": str(rustup)}


def import_roots(folder: Path, names: Collection[str], software: Sequence[Path]) -> list[str]:
    """The folders that Python must search so that it imports the copy's code, and not an installed one.

    `names` are the files of `folder`, and `software` holds the Python's own `lib`.
    """
    sites = [site for path in software if path.name == "lib" for site in path.glob("python*/*-packages")]
    paths = [PurePosixPath(name) for name in names]
    roots = []
    for project in sorted({path.parent for path in paths if path.name in _PYTHON_PROJECT}):
        roots += [project / "src", project]
    packages = {path.parent for path in paths if path.name == "__init__.py"}
    for package in sorted(packages):
        is_top = package.name and packages.isdisjoint(package.parents)
        if is_top and any((site / package.name).exists() for site in sites):
            roots.append(package.parent)
    for site in sites:
        roots += _installed_for_editing(site, folder)
    return list(dict.fromkeys(map(str, roots)))


def outermost(paths: Collection[Path]) -> list[Path]:
    """The paths that lie inside none of the others."""
    known = set(paths)
    return [path for path in dict.fromkeys(paths) if known.isdisjoint(path.parents)]


def _needed_by(program: Path) -> list[Path]:
    python = program.with_name("python3")
    has_python = python.exists() and python.parent.name == "bin"
    return [
        program.parent,
        *files_of_program(program),
        *(installed_software(str(python)) if has_python else ()),
    ]


def _installed_for_editing(site: Path, folder: Path) -> Iterator[PurePosixPath]:
    """The import roots inside `folder` that `pip install -e` has noted in `site`."""
    noted: list[Path] = []
    with suppress(OSError):
        for file in site.glob("*.pth"):
            noted += map(Path, os.fsdecode(file.read_bytes()).splitlines())
        for file in site.glob("_*editable*.py"):  # these map each package to its own folder
            quoted = re.findall(r"""['"](/[^'"]+?)(?:/__init__\.py)?['"]""", os.fsdecode(file.read_bytes()))
            noted += (Path(package).parent for package in quoted)
    for path in noted:
        if path.is_relative_to(folder):
            yield PurePosixPath(path.relative_to(folder))
