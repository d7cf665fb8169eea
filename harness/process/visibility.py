"""What sandboxed code may read of this machine: programs and libraries, and little else."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.errors import ConfigError

_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg")
_SYSTEM = ("/", "/usr", "/usr/local", "/opt/homebrew")
_SETTINGS = ("alternatives", "fonts", "group", "java*", "ld.so.*", "localtime", "passwd", "python3*")
_OTHER = ("/nix/store", "/opt/homebrew/Cellar", "/opt/homebrew/opt", "/sys/devices/system/cpu")

_WHERE_IS_PYTHON = """import json, os, sys
programs = [sys.executable, sys._base_executable, os.path.realpath(sys.executable)]
print(json.dumps([sys.prefix, sys.base_prefix, *(os.path.dirname(os.path.dirname(p)) for p in programs)]))"""


def installed_software(python: str) -> list[Path]:
    try:
        said = subprocess.run([python, "-I", "-c", _WHERE_IS_PYTHON], capture_output=True, env={}, timeout=60)
        prefixes = [*_SYSTEM, *json.loads(said.stdout)]
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"{python} does not run as a Python interpreter") from error
    paths = [Path(prefix, part) for prefix in prefixes for part in _PARTS]
    paths += [path for pattern in _SETTINGS for path in Path("/etc").glob(pattern)]
    return [path for path in dict.fromkeys([*paths, *map(Path, _OTHER)]) if os.path.exists(path)]


def leaving_out(private: Sequence[Path], paths: Iterable[Path]) -> Iterator[Path]:
    """`paths`, with each that holds a private folder replaced by the rest of what it holds."""
    for path in paths:
        real = path.resolve()
        if not any(folder.is_relative_to(real) for folder in private):
            yield path
        elif real not in private:
            inside = (child for child in path.iterdir() if not child.is_symlink())
            yield from leaving_out(private, inside)
