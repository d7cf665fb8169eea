"""What sandboxed code may read of this machine: programs and libraries, and little else."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.errors import ConfigError

STANDARD_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

# A prefix is a folder under which software is installed. Only these parts of one are readable.
_SYSTEM_PREFIXES = ("/", "/usr", "/usr/local", "/opt/homebrew")
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg")
# Node.js does not start if it can see one of these and not read it.
_PREFIX_TLS_SETTINGS = (
    "ssl/openssl.cnf",
    "etc/ssl/openssl.cnf",
    "etc/pki/tls/openssl.cnf",
    "etc/crypto-policies",
    "etc/openssl@3/openssl.cnf",
    "etc/ca-certificates/cert.pem",
)
_ETC_PATTERNS = ("alternatives", "fonts", "group", "java*", "ld.so.*", "localtime", "passwd", "python3*")
_ETC_NETWORK_PATTERNS = (
    "ca-certificates",
    "hosts",
    "nsswitch.conf",
    "pki/ca-trust",
    "pki/tls/certs",
    "resolv.conf",
    "ssl/cert*",
)
_HOMEBREW_PATHS = ("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/usr/local/Cellar", "/usr/local/opt")
_OTHER_PATHS = ("/nix/store", "/sys/devices/system/cpu", *_HOMEBREW_PATHS)

_PRINT_PYTHON_PREFIXES = """import json, os, sys
programs = [sys.executable, sys._base_executable, os.path.realpath(sys.executable)]
print(json.dumps([sys.prefix, sys.base_prefix, *(os.path.dirname(os.path.dirname(p)) for p in programs)]))"""
_PYTHON_TIMEOUT_SECONDS = 60
_SHEBANG = re.compile(rb"#! *(?:\S*/env +(?:-S +)?)?(\S+)")
_MAX_SHEBANG_BYTES = 500


def installed_software(python: str) -> list[Path]:
    """The paths that hold the system's programs and libraries, and those of this Python interpreter."""
    prefixes = [*_SYSTEM_PREFIXES, *_python_prefixes(python)]
    return _existing([*_parts_of(prefixes), *_glob_etc(_ETC_PATTERNS), *map(Path, _OTHER_PATHS)])


def network_settings() -> list[Path]:
    """The files that it takes to look up a host and to trust its certificate."""
    return _existing(_glob_etc(_ETC_NETWORK_PATTERNS))


def files_of_program(program: Path) -> list[Path]:
    """The paths that a program needs: its package, and the interpreter that its first line names."""
    real_program = program.resolve()
    package = _package_of(real_program)
    interpreter = _interpreter_of(real_program)
    if interpreter is None:
        return [package]
    prefixes = [interpreter.absolute().parent.parent, interpreter.resolve().parent.parent]
    return [package, *_existing(_parts_of(prefixes))]


def search_path(first: str, readable: Sequence[Path]) -> str:
    """Build a PATH of the folder `first` and then our own PATH, keeping only the folders that can be read."""
    folders = dict.fromkeys([first, *os.get_exec_path(), *os.defpath.split(os.pathsep)])
    return os.pathsep.join(
        folder for folder in folders if any(Path(folder).is_relative_to(root) for root in readable)
    )


def leaving_out(private: Sequence[Path], paths: Iterable[Path]) -> Iterator[Path]:
    """Yield paths that cover all of `paths` except the `private` ones.

    A folder that holds a private path is replaced by its other entries, less any symbolic links.
    """
    for path in paths:
        real_path = path.resolve()
        if not any(private_path.is_relative_to(real_path) for private_path in private):
            yield path
        elif real_path not in private:
            children = (child for child in path.iterdir() if not child.is_symlink())
            yield from leaving_out(private, children)


def _python_prefixes(python: str) -> list[str]:
    """Ask an interpreter where it is installed, and where its virtual environment is."""
    command = [python, "-I", "-c", _PRINT_PYTHON_PREFIXES]
    try:
        process = subprocess.run(command, capture_output=True, env={}, timeout=_PYTHON_TIMEOUT_SECONDS)
        return list(json.loads(process.stdout))
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"{python} does not run as a Python interpreter") from error


def _package_of(program: Path) -> Path:
    """The outermost `node_modules` around a program, or else its folder, unless that holds HOME."""
    node_folders = [folder for folder in program.parents if folder.name == "node_modules"]
    if node_folders:
        return node_folders[-1]
    if Path.home().resolve().is_relative_to(program.parent):
        return program
    return program.parent


def _interpreter_of(program: Path) -> Path | None:
    """The interpreter that a script names after `#!`, if it is installed."""
    with program.open("rb") as file:
        shebang = _SHEBANG.match(file.readline(_MAX_SHEBANG_BYTES))
    if not shebang:
        return None
    interpreter = shutil.which(os.fsdecode(shebang[1]))
    return Path(interpreter) if interpreter else None


def _parts_of(prefixes: Iterable[str | Path]) -> list[Path]:
    return [Path(prefix, part) for prefix in prefixes for part in (*_PREFIX_PARTS, *_PREFIX_TLS_SETTINGS)]


def _glob_etc(patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/etc").glob(pattern)]


def _existing(paths: Iterable[Path]) -> list[Path]:
    """The paths that exist, each once."""
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]
