"""Passing a result from the worker to the supervisor, signed so that the candidate cannot forge it."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Callable
from hashlib import blake2b
from marshal import dumps
from os import _exit, fstat, ftruncate, getpid, pread, pwrite, write
from traceback import format_exception
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .schemas import BridgeResult

_SIGNATURE_BYTES = 64
_STDERR = 2


class NoResultError(Exception):
    """An evaluation gave nothing to score. The message is shown without a traceback."""


def run_and_sign(evaluate: Callable[[], BridgeResult], *, key: str, descriptor: int) -> None:
    """Call `evaluate`, write its signed result to the open file, and end the process.

    The process ends at once, so that no thread or exit handler can act after the result is written.
    """
    worker_pid = getpid()
    exit_code = 1
    try:
        content = dumps(dict(evaluate()))
        if getpid() == worker_pid:  # and not a fork that the candidate let return
            ftruncate(descriptor, 0)
            pwrite(descriptor, _signature(content, key) + content, 0)
            exit_code = 0
    except BaseException as error:
        message = f"{error}\n" if isinstance(error, NoResultError) else _format_traceback(error)
        write(_STDERR, message.encode(errors="replace"))
    finally:
        try:
            sys.stdout.flush()
        finally:
            _exit(exit_code)


def read_signed(*, key: str, descriptor: int) -> BridgeResult | None:
    """Return the result in the open file, or None if the worker did not sign what is there."""
    data = pread(descriptor, fstat(descriptor).st_size, 0)
    signature = data[:_SIGNATURE_BYTES]
    content = data[_SIGNATURE_BYTES:]
    return marshal.loads(content) if signature == _signature(content, key) else None


def _signature(content: bytes, key: str) -> bytes:
    return blake2b(content, key=key.encode()).digest()


def _format_traceback(error: BaseException) -> str:
    """Format a traceback without the bridge's own frames, which tell the reader nothing."""
    lines = format_exception(type(error), error, error.__traceback__)
    bridges_folder = __file__.rpartition("/harness_bridge/")[0]
    return "".join(line for line in lines if not line.startswith(f'  File "{bridges_folder}/'))
