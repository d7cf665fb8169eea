"""The signed result that the evaluator's process leaves for the supervisor."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Callable
from hashlib import blake2b
from marshal import dumps
from os import _exit, fstat, ftruncate, getpid, pread, pwrite, write
from traceback import format_exception
from typing import Any

_SIGNATURE_BYTES = 64
_MAX_DEPTH = 20


class NoResultError(Exception):
    """An evaluation that gave nothing to score. Its message is shown without a traceback."""


def run_and_sign(evaluate: Callable[[], dict[str, Any]], key: str, descriptor: int) -> None:
    """Ends the process at once, so that no thread or exit handler has the last word."""
    process, code = getpid(), 1
    try:
        content = dumps(evaluate())
        if getpid() == process:  # and not a fork that the candidate let return
            ftruncate(descriptor, 0)
            pwrite(descriptor, _signature(content, key) + content, 0)
            code = 0
    except BaseException as error:
        text = f"{error}\n" if isinstance(error, NoResultError) else _traceback_of(error)
        write(2, text.encode(errors="replace"))
    finally:
        try:
            sys.stdout.flush()
        finally:
            _exit(code)


def read_signed(key: str, descriptor: int) -> dict[str, Any] | None:
    """The result, or None if there is none that the worker signed."""
    whole = pread(descriptor, fstat(descriptor).st_size, 0)
    signature, content = whole[:_SIGNATURE_BYTES], whole[_SIGNATURE_BYTES:]
    return marshal.loads(content) if signature == _signature(content, key) else None


def plain(value: Any, depth: int = 0) -> Any:
    """The value in JSON's types."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if depth < _MAX_DEPTH:
        if isinstance(value, dict):
            return {plain(str(name)): plain(part, depth + 1) for name, part in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [plain(part, depth + 1) for part in value]
        if hasattr(value, "tolist"):  # NumPy's and PyTorch's arrays and numbers
            return plain(value.tolist(), depth + 1)
        if hasattr(value, "__float__") and not isinstance(value, complex):
            try:
                return float(value)
            except (TypeError, ValueError):
                pass
    return str(value).encode(errors="replace").decode()


def _signature(content: bytes, key: str) -> bytes:
    return blake2b(content, key=key.encode()).digest()


def _traceback_of(error: BaseException) -> str:
    """Without the bridge's own frames, which tell the reader nothing."""
    lines = format_exception(type(error), error, error.__traceback__)
    ours = __file__.rpartition("/harness_bridge/")[0]
    return "".join(line for line in lines if not line.startswith(f'  File "{ours}/'))
