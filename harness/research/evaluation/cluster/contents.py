"""Sending each file's content to a cluster once.

A task or a job travels as a `PackedObject`, in which files are named by their hashes. A worker fetches from
the scheduler those that it has not seen. If the scheduler lacks some too, the job comes back with their
hashes, and the coordinator uploads them and sends it again. So a worker may join or restart at any time.

Both keep contents in memory from one run to the next, other than hidden files.
"""

import pickle
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from threading import Lock
from typing import Any

from distributed import get_client

from harness.files import File

Contents = dict[bytes, bytes]
"""Files' contents, by their SHA-256."""

_SPARE_BYTES = 256_000_000
"""What a cache holds beyond the largest task."""
_BATCH_BYTES = 16_000_000


@dataclass(frozen=True)
class PackedObject:
    """A pickled object, less the contents of its files."""

    pickled: bytes
    hashes: Sequence[bytes]
    content_bytes: int


@dataclass(frozen=True)
class Batch:
    """Contents on their way. It is one object, since Dask would send each item of a dict by itself."""

    contents: Contents


class MissingContentsError(Exception):
    """Neither a worker nor the scheduler has the contents with these hashes."""

    def __init__(self, hashes: Sequence[bytes]) -> None:
        super().__init__(hashes)
        self.hashes = hashes


def pack(value: object) -> tuple[PackedObject, Contents]:
    """Pickle a value, and set the contents of its files apart."""
    contents: Contents = {}
    numbers: dict[bytes, int] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, item: object) -> tuple[int, bool, bool] | None:
            if not isinstance(item, File):
                return None
            contents[item.sha256] = item.content
            return numbers.setdefault(item.sha256, len(numbers)), item.executable, item.is_link

    pickled = BytesIO()
    Packer(pickled).dump(value)
    return PackedObject(pickled.getvalue(), list(numbers), sum(map(len, contents.values()))), contents


def unpack(packed: PackedObject) -> Any:
    """On a worker, restore what was packed. Raises `MissingContentsError` if that needs an upload first."""
    contents = _fetch(packed)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, reference: tuple[int, bool, bool]) -> File:
            number, executable, is_link = reference
            return File(contents[packed.hashes[number]], executable=executable, is_link=is_link)

    return Unpacker(BytesIO(packed.pickled)).load()


def in_batches(contents: Mapping[bytes, bytes]) -> Iterator[Batch]:
    """Split contents up, so that no one message holds the scheduler up for long."""
    batch: Contents = {}
    size = 0
    for digest, content in contents.items():
        batch[digest] = content
        size += len(content)
        if size >= _BATCH_BYTES:
            yield Batch(batch)
            batch = {}
            size = 0
    if batch:
        yield Batch(batch)


class _Cache:
    """Contents in memory. When it is full, those that were used longest ago are dropped."""

    def __init__(self) -> None:
        self._contents: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0
        self._limit = _SPARE_BYTES
        self._lock = Lock()

    def find(self, hashes: Iterable[bytes]) -> Contents:
        with self._lock:
            found = {digest: self._contents[digest] for digest in hashes if digest in self._contents}
            for digest in found:
                self._contents.move_to_end(digest)
            return found

    def add(self, contents: Contents, needed_bytes: int) -> None:
        """`needed_bytes` is the size of the whole that these are a part of, which must all fit."""
        with self._lock:
            self._limit = max(self._limit, needed_bytes + _SPARE_BYTES)
            for digest in contents.keys() - self._contents.keys():
                self._contents[digest] = contents[digest]
                self._size += len(contents[digest])
            while self._size > self._limit:
                self._size -= len(self._contents.popitem(last=False)[1])

    def drop(self, hashes: Iterable[bytes]) -> None:
        with self._lock:
            for digest in hashes:
                self._size -= len(self._contents.pop(digest, b""))


_cache = _Cache()
"""That of this process, which is a scheduler or a worker."""
_fetching = Lock()


def find_missing(hashes: Sequence[bytes]) -> list[bytes]:
    found = _cache.find(hashes)
    return [digest for digest in hashes if digest not in found]


def store(batch: Batch, needed_bytes: int) -> None:
    _cache.add(batch.contents, needed_bytes)


def forget(hashes: Sequence[bytes]) -> None:
    _cache.drop(hashes)


def _first_batch_of(hashes: Sequence[bytes]) -> Batch:
    return next(in_batches(_cache.find(hashes)), Batch({}))


def _fetch(packed: PackedObject) -> Contents:
    with _fetching:  # or each of a worker's threads would fetch the same
        contents = _cache.find(packed.hashes)
        while missing := [digest for digest in packed.hashes if digest not in contents]:
            batch = get_client().run_on_scheduler(_first_batch_of, missing)
            if not batch.contents:
                raise MissingContentsError(missing)
            store(batch, packed.content_bytes)
            contents |= batch.contents
        return contents
