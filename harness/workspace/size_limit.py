"""Refusing a folder that has too many files or bytes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import ConfigError

_MAX_NAMED_PARTS = 3


@dataclass(frozen=True)
class SizeLimit:
    """The most that a folder may hold."""

    files: int
    bytes: int
    advice: str
    """What the user can do about a folder that is over the limit."""

    def check(self, folder: Path, sizes: Mapping[str, int]) -> None:
        """Raise ConfigError if these files are too many or too large, naming the folder's largest parts."""
        if len(sizes) > self.files:
            largest = _describe_largest(_files_by_part(sizes), "files")
        elif sum(sizes.values()) > self.bytes:
            largest = _describe_largest(_bytes_by_part(sizes), "bytes")
        else:
            return
        raise ConfigError(
            f"{folder}: over the limit of {self.files:,} files or {self.bytes:,} bytes. "
            f"The largest parts are {largest}. {self.advice}"
        )


def _files_by_part(sizes: Mapping[str, int]) -> Counter[str]:
    """The number of files in each top-level folder. Files at the top count together, as "."."""
    return Counter(_top_part(name) if "/" in name else "." for name in sizes)


def _bytes_by_part(sizes: Mapping[str, int]) -> Counter[str]:
    """The bytes in each top-level folder or file."""
    totals = Counter[str]()
    for name, size in sizes.items():
        totals[_top_part(name)] += size
    return totals


def _top_part(name: str) -> str:
    """The first part of a path, with its slash if it is a folder."""
    top, slash, _ = name.partition("/")
    return top + slash


def _describe_largest(totals: Counter[str], unit: str) -> str:
    return ", ".join(f"{part} ({total:,} {unit})" for part, total in totals.most_common(_MAX_NAMED_PARTS))
