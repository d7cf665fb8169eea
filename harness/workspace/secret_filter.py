"""Applying the rule for secret files with the user's exceptions, and naming the files that were left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.keys import held_in
from harness.text import first_few, one_line
from harness.workspace.patterns import matches
from harness.workspace.secret_files import why_secret

_SCANNED_BYTES = 256_000
_MAX_NAMED_FILES = 20
_MAX_DESCRIPTION_CHARACTERS = 4000


@dataclass(frozen=True)
class SecretFilter:
    """Decides which files to leave out as secret, given the known keys and the user's exceptions."""

    keys: Mapping[str, str] = field(default_factory=dict)
    """The providers' keys, by variable. A file that holds one is left out even if `include` names it."""
    include: Sequence[str] = ()
    """Patterns for files that the user says are not secret, such as a key made for tests."""

    def reason(self, name: str, content: bytes) -> str | None:
        """The reason to leave this file out, worded to follow its name. None if it may be used."""
        is_included = any(matches(name, pattern) for pattern in self.include)
        if is_included and not held_in(content, self.keys):
            return None
        return why_secret(name, content, self.keys)

    def reason_on_disk(self, folder: Path, name: str) -> str | None:
        """Like `reason`, but reads only the start of the file. An unreadable file is judged by its name."""
        try:
            with (folder / name).open("rb") as file:
                content = file.read(_SCANNED_BYTES)
        except OSError:
            content = b""
        return self.reason(name, content)


def describe_left_out(left_out: Mapping[str, str]) -> str:
    """One line that names the files which were left out, each with its reason."""
    descriptions = [f"{name} {reason}" for name, reason in left_out.items()]
    return one_line("; ".join(first_few(descriptions, _MAX_NAMED_FILES)), _MAX_DESCRIPTION_CHARACTERS)
