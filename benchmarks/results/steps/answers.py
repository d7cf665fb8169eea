"""Carrying an answer to the scorer as plain data, so that reading it runs none of the solver's code."""

import io
import pickle
from importlib import import_module
from typing import Any

_SCALARS = (float, int, complex, bool, str, bytes, type(None))


class _Array:
    """A NumPy array, pickled as the name of its type, its shape and its bytes."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __reduce__(self) -> tuple[Any, ...]:
        array = self._array
        return _rebuild_array, (array.dtype.str, array.shape, pickle.PickleBuffer(array.ravel()))


def _rebuild_array(dtype: str, shape: tuple[int, ...], data: bytes) -> Any:
    return import_module("numpy").frombuffer(data, dtype).reshape(shape)  # which refuses to make objects


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {("builtins", "complex"): complex, (__name__, "_rebuild_array"): _rebuild_array}
        if (module, name) not in allowed:
            raise pickle.UnpicklingError("an answer must be plain data")
        return allowed[module, name]


def as_plain_data(value: Any) -> Any:
    """Go through an answer, so that no part of it is left to be worked out later."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list):
        return [as_plain_data(item) for item in value]
    if isinstance(value, tuple):
        return tuple(as_plain_data(item) for item in value)
    if isinstance(value, dict):
        return {as_plain_data(key): as_plain_data(item) for key, item in value.items()}
    if hasattr(value, "__array__"):
        array = import_module("numpy").asarray(value)
        return as_plain_data(array.tolist()) if array.ndim == 0 or array.dtype.hasobject else _Array(array)
    return value


def encode(plain_answer: Any) -> bytes:
    return pickle.dumps(plain_answer, protocol=5)


def decode(data: bytes) -> Any:
    return _DataUnpickler(io.BytesIO(data)).load()
