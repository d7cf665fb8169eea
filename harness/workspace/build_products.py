"""Telling what a build made from what the program wrote when it ran, since one command may do both.

Only a build's products may outlast a run. Anything else could be a result that speeds up the next one.
"""

import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.files import File
from harness.workspace.tree import Entries, Entry, Written

# How an ELF, Mach-O, archive, WebAssembly, LLVM bitcode or Java class file begins.
COMPILED_MAGIC = (
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",
    b"!<arch>\n",
    b"!<thin>\n",
    b"\0asm",
    b"BC\xc0\xde",
    b"\xca\xfe\xba\xbe",
)
_MAGIC_BYTES = 8
# The records by which make, CMake, Ninja, Cargo and Go know which sources each product was made from.
_DEPENDENCY_RECORD = re.compile(r"\.d$|/\.ninja_deps$|/(CMakeFiles|\.fingerprint|\.deps|go-build)/")
_OTHER_RECORD = re.compile(r"\.(rmeta|jar)$|/(\.ninja_log|\.rustc_info\.json)$|/(debug|release)/incremental/")
_NEVER_A_PRODUCT = re.compile(r"/__pycache__(/|$)|^home/(?!.*go-build/)")
_MAX_NAME_CHARACTERS = 500

_COMPILER = re.compile(
    r"(.*-)?(cc1\w*|f951|lto1.*|as|ld(\..*)?|lld|mold|ar|collect2|clang.*|gcc.*|g\+\+.*|cc|c\+\+|rustc|nvcc"
    r"|compile|link|javac|zig|cmake|configure)|build-script-.*"
)
_LATEST_START_SECONDS = 10
_QUIET_SECONDS = 5
BUILD_IS_OVER = "was stopped once it had built"


@dataclass(frozen=True)
class Products:
    """What one command built."""

    files: Sequence[Written]
    ended_at_ns: int
    """When the last compiled file was written."""

    def move_to(self, folder: Path) -> dict[str, Entry]:
        """Move the files into a new folder that no command can reach, and return entries for them."""
        folder.mkdir(parents=True)
        entries = {}
        for number, (name, path, status) in enumerate(self.files):
            source: File | Path | None = None
            if stat.S_ISLNK(status.st_mode):
                source = File(os.fsencode(os.readlink(path)), is_link=True)
            elif stat.S_ISREG(status.st_mode):
                source = Path(path).rename(folder / str(number))
            entries[name] = Entry(source, status.st_mtime_ns)
        return entries


def find_products(written: Iterable[Written], *, original: Collection[str] | None) -> Products | None:
    """Pick out a build's products. None if nothing was compiled.

    They are compiled files, links to those, and the build tools' records. Other files count only if they are
    no newer than the last compiled one, as a generated source is. For a candidate, they must also be among
    `original`, the products of the user's own program.
    """
    try:
        files = [file for file in written if _may_be_product(file)]
        compiled = {file.name: file.status.st_mtime_ns for file in files if _is_compiled(file)}
    except OSError:
        return None
    if not compiled:
        return None
    ended_at_ns = max(compiled.values())

    def is_product(file: Written) -> bool:
        if file.name in compiled or _DEPENDENCY_RECORD.search(file.name) or _OTHER_RECORD.search(file.name):
            return True
        if stat.S_ISLNK(file.status.st_mode) and re.search(r"\.(so|dylib)(\.\d+)*$", file.name):
            return True
        return file.status.st_mtime_ns <= ended_at_ns and (original is None or file.name in original)

    return Products(list(filter(is_product, files)), ended_at_ns)


def records_dependencies(products: Iterable[str]) -> bool:
    """Whether a build has noted which headers each product needs. A plain Makefile often misses some."""
    return any(map(_DEPENDENCY_RECORD.search, products))


def has_stale_object(earlier: Entries, changed: Iterable[str], products: Products) -> bool:
    """Whether an earlier build's `.d` file names a changed file, and its object was not compiled again.

    A Makefile may write such files and never read them.
    """
    changed_names = {os.fsencode(os.path.basename(name)) for name in changed}
    renewed = {file.name for file in products.files}
    for name, entry in earlier.items():
        if name.endswith(".d") and name not in renewed and isinstance(entry.source, Path):
            needed = map(os.path.basename, entry.source.read_bytes().split())
            if not changed_names.isdisjoint(needed):
                return True
    return False


def _may_be_product(file: Written) -> bool:
    kind = stat.S_IFMT(file.status.st_mode)
    if kind not in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR) or not file.status.st_mode & stat.S_IRUSR:
        return False
    return len(file.name) <= _MAX_NAME_CHARACTERS and not _NEVER_A_PRODUCT.search(file.name)


def _is_compiled(file: Written) -> bool:
    if not stat.S_ISREG(file.status.st_mode):
        return False
    with open(file.path, "rb", buffering=0) as content:
        return content.read(_MAGIC_BYTES).startswith(COMPILED_MAGIC)


class BuildWatcher:
    """Ends a command that began by compiling, once no compiler has run for some seconds."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._compiled_at: float | None = None

    def __call__(self, programs: Sequence[str]) -> str | None:
        now = time.monotonic()
        if self._compiled_at is None and now - self._started_at > _LATEST_START_SECONDS:
            return None
        if any(map(_COMPILER.fullmatch, programs)):
            self._compiled_at = now
        if self._compiled_at is not None and now - self._compiled_at > _QUIET_SECONDS:
            return BUILD_IS_OVER
        return None
