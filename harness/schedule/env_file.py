"""Reading the file of NAME=value lines that gives a schedule's ticks their keys."""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from harness.config import read_text
from harness.errors import ConfigError


def read_env_file(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each variable's name and value. Nothing in a value is expanded.

    A bad line raises only after every good one is yielded, so that a notice of the error can still be sent.
    """
    bad_line_numbers = []
    for binding in parse_stream(StringIO(read_text(path))):
        if _is_malformed(binding):
            bad_line_numbers.append(_line_number(binding))
        elif binding.key and binding.value is not None:
            yield binding.key, binding.value
    if bad_line_numbers:  # the line itself is not shown, since it may be a key
        raise ConfigError(f"{path}, line {bad_line_numbers[0]}: expected NAME=value")


def _is_malformed(binding: Binding) -> bool:
    if binding.error:
        return True
    return bool(binding.key) and (binding.value is None or "\0" in binding.original.string)


def _line_number(binding: Binding) -> int:
    """The line on which a binding ends. Its text begins with any blank lines before it."""
    return binding.original.line + binding.original.string.rstrip().count("\n")
