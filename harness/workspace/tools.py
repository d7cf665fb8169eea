"""Finding the interpreters, compilers and installed packages that a repository's commands need."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import ConfigError
from harness.sandbox.readable_paths import files_of_program, installed_software

_INTERPRETERS = ("python3", "node")
# Where each kind of package folder keeps its programs.
_BIN_FOLDERS = {".venv": "bin", "venv": "bin", "node_modules": ".bin"}
# The rest of Cargo's home may hold the user's registry token.
_READABLE_CARGO_PARTS = ("bin", "registry", "git")
_LOGIN_IN_SETTINGS = re.compile(rb"(?i)token|password|secret|key|@")
# What a compiler or a runtime keeps beside its `bin`.
_INSTALLATION_PARTS = ("lib", "lib64", "libexec", "include", "share", "conf", "release")
# A command has no network, so uv must take the environment as it is.
_UV_VARIABLES = {"UV_NO_SYNC": "1", "UV_OFFLINE": "1"}
_GO_TIMEOUT_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Tools:
    """What some commands need, beyond the system's own software."""

    readable: Sequence[Path] = ()
    bin_folders: Sequence[str] = ()
    """The folders of the repository's own programs, which go first on the PATH."""
    variables: Mapping[str, str] = field(default_factory=dict)


def find_tools(
    folder: Path, *, names: Collection[str], packages: Collection[Path], words: Sequence[str]
) -> Tools:
    """Find the tools of the repository in `folder`, given its files' names and the words of its commands."""
    bin_folders = _bin_folders(packages)
    paths = [*packages, *_paths_for_words(words, bin_folders)]
    variables = dict(_UV_VARIABLES) if "uv" in words else {}
    basenames = set(map(os.path.basename, names))
    for marker, find_installation in (
        ("Cargo.toml", _offline_rust_installation),
        ("go.mod", _go_installation),
    ):
        if marker in basenames:
            more_paths, more_variables = find_installation()
            paths += more_paths
            variables |= more_variables
    # A path that holds the repository would expose its secret files.
    readable = [path for path in dict.fromkeys(paths) if not folder.is_relative_to(path)]
    return Tools(readable=readable, bin_folders=bin_folders, variables=variables)


def rust_installation() -> tuple[list[Path], dict[str, str]]:
    """The paths of the user's Rust toolchains and crates, and the variables by which Cargo finds them."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    rustup_home = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    paths = [rustup_home, *(cargo_home / part for part in _READABLE_CARGO_PARTS)]
    variables = {"CARGO_HOME": str(cargo_home), "RUSTUP_HOME": str(rustup_home)}
    return [path for path in paths if path.exists()], variables


def _offline_rust_installation() -> tuple[list[Path], dict[str, str]]:
    """Add Cargo's settings, which may say where the crates came from, unless they hold a login."""
    paths, variables = rust_installation()
    settings = Path(variables["CARGO_HOME"], "config.toml")
    with suppress(OSError):
        if not _LOGIN_IN_SETTINGS.search(settings.read_bytes()):
            paths.append(settings)
    return paths, {**variables, "CARGO_NET_OFFLINE": "true"}


def _go_installation() -> tuple[list[Path], dict[str, str]]:
    """The paths of Go and of the modules that the user has downloaded, and the variables to go with them."""
    offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}
    command = ["go", "env", "GOROOT", "GOMODCACHE"]
    try:
        process = subprocess.run(
            command, cwd="/", env=os.environ | offline, capture_output=True, timeout=_GO_TIMEOUT_SECONDS
        )
        root, modules = os.fsdecode(process.stdout).splitlines()
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return [], {}
    paths = [Path(path) for path in (root, modules) if os.path.isdir(path)]
    return paths, {"GOMODCACHE": modules, **offline}


def _bin_folders(package_folders: Iterable[Path]) -> list[str]:
    """The folders in which these virtual environments and `node_modules` keep their programs."""
    folders = [path / _BIN_FOLDERS[path.name] for path in package_folders if path.name in _BIN_FOLDERS]
    return [str(folder) for folder in folders if folder.is_dir()]


def _paths_for_words(words: Sequence[str], bin_folders: Sequence[str]) -> list[Path]:
    """The paths that it takes to run the usual interpreters, and each word that names a program."""
    lookup_path = os.pathsep.join([*bin_folders, *os.get_exec_path()])
    paths = []
    for name in dict.fromkeys([*_INTERPRETERS, *words]):
        if "/" not in name and (program := shutil.which(name, path=lookup_path)):
            with suppress(OSError, ConfigError):
                paths += _paths_for_program(Path(program))
    return paths


def _paths_for_program(program: Path) -> list[Path]:
    """A program's own files, the installation that it is part of, and any Python in the same `bin`."""
    python = program.with_name("python3")
    has_python = python.exists() and python.parent.name == "bin"
    paths = [program.parent, *files_of_program(program), *_installation_around(program.resolve())]
    if has_python:
        paths += installed_software(str(python))
    return paths


def _installation_around(program: Path) -> list[Path]:
    """The folders beside a program's `bin`. Those of HOME and `~/.local` hold more than software."""
    prefix = program.parent.parent
    home = Path.home().resolve()
    if program.parent.name != "bin" or home.is_relative_to(prefix) or prefix == home / ".local":
        return []
    return [prefix / part for part in _INSTALLATION_PARTS if (prefix / part).exists()]
