"""What sandboxed code may read of this machine: programs and libraries, and little else."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.errors import ConfigError

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg")
# Node.js does not start if it can see one of these and not read it.
_TLS_SETTINGS = (
    "ssl/openssl.cnf",
    "etc/ssl/openssl.cnf",
    "etc/pki/tls/openssl.cnf",
    "etc/crypto-policies",
    "etc/openssl@3/openssl.cnf",
    "etc/ca-certificates/cert.pem",
)
_SYSTEM = ("/", "/usr", "/usr/local", "/opt/homebrew")
_SETTINGS = ("alternatives", "fonts", "group", "java*", "ld.so.*", "localtime", "passwd", "python3*")
_NETWORK_SETTINGS = (
    "ca-certificates",
    "hosts",
    "nsswitch.conf",
    "pki/ca-trust",
    "pki/tls/certs",
    "resolv.conf",
    "ssl/cert*",
)
_HOMEBREW = ("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/usr/local/Cellar", "/usr/local/opt")
_OTHER = ("/nix/store", "/sys/devices/system/cpu", *_HOMEBREW)

_WHERE_IS_PYTHON = """import json, os, sys
programs = [sys.executable, sys._base_executable, os.path.realpath(sys.executable)]
print(json.dumps([sys.prefix, sys.base_prefix, *(os.path.dirname(os.path.dirname(p)) for p in programs)]))"""


def installed_software(python: str) -> list[Path]:
    try:
        said = subprocess.run([python, "-I", "-c", _WHERE_IS_PYTHON], capture_output=True, env={}, timeout=60)
        prefixes = [*_SYSTEM, *json.loads(said.stdout)]
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"{python} does not run as a Python interpreter") from error
    return _existing([*_parts_of(prefixes), *_settings(_SETTINGS), *map(Path, _OTHER)])


def network_settings() -> list[Path]:
    """What it takes to find a host and to trust its certificate."""
    return _existing(_settings(_NETWORK_SETTINGS))


def files_of_program(program: Path) -> list[Path]:
    """The program, its package, and the interpreter that its first line names."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    beside = real if Path.home().resolve().is_relative_to(real.parent) else real.parent
    with real.open("rb") as file:
        named = re.match(rb"#! *(?:\S*/env +(?:-S +)?)?(\S+)", file.readline(500))
    if not (interpreter := named and shutil.which(os.fsdecode(named[1]))):
        return packages[-1:] or [beside]
    homes = [Path(interpreter).absolute().parent.parent, Path(interpreter).resolve().parent.parent]
    return [*(packages[-1:] or [beside]), *_existing(_parts_of(homes))]


def search_path(first: str, readable: Sequence[Path]) -> str:
    """`first`, then whatever of our own PATH can be read."""
    folders = dict.fromkeys([first, *os.get_exec_path(), *os.defpath.split(os.pathsep)])
    return os.pathsep.join(f for f in folders if any(Path(f).is_relative_to(root) for root in readable))


def _parts_of(prefixes: Iterable[str | Path]) -> list[Path]:
    return [Path(prefix, part) for prefix in prefixes for part in (*_PARTS, *_TLS_SETTINGS)]


def _settings(patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/etc").glob(pattern)]


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def leaving_out(private: Sequence[Path], paths: Iterable[Path]) -> Iterator[Path]:
    """`paths`, with each that holds a private folder replaced by the rest of what it holds."""
    for path in paths:
        real = path.resolve()
        if not any(folder.is_relative_to(real) for folder in private):
            yield path
        elif real not in private:
            inside = (child for child in path.iterdir() if not child.is_symlink())
            yield from leaving_out(private, inside)
