"""Observations on their way into the engine, and a stream's past."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamhmm.hmm.kernels.compiling import Floats, Ints

STAMPED = 1  # flag: the time is the publisher's own, not the time of arrival
LATE = 2  # flag, in history: it arrived after a newer one
REVISION = 4  # flag: it replaces an earlier reading of the same time
IMPORTED = 8  # flag: it is from a file of past data, so being old says nothing about any clock
Bytes = NDArray[np.uint8]

# A symbol travels in the same float column as numbers, as a hash beyond their range.
SYMBOL_FLOOR = 2.0**400


def symbol_key(symbol: str) -> float:
    """The reading that stands for a symbol, whatever its letter case."""
    digest = hashlib.blake2b(symbol.casefold().encode(), digest_size=7).digest()
    return SYMBOL_FLOOR * ((1 << 52) + (int.from_bytes(digest) >> 4))


def reading_of(symbol: str) -> float:
    """Like `symbol_key`, but a symbol that spells a number is that number."""
    try:
        number = float(symbol)
    except ValueError:
        return symbol_key(symbol)
    return number if abs(number) < SYMBOL_FLOOR else symbol_key(symbol)


@dataclass
class Readings:
    """What a batch of messages or a file held, with its streams still known by name."""

    names: Sequence[str]  # of streams; one may be listed many times
    feeds: Sequence[int]  # for each name, its feed's position
    source: Ints  # for each row, a position in `names`
    ts: Ints  # NO_TIME where the publisher gave none
    values: Floats  # a row has its feed's columns, padded to the engine's width; NaN is missing
    symbols: dict[float, str] = field(default_factory=dict)


@dataclass
class Observations:
    """Rows of a table: a batch (`key` is the stream) or one stream's past (`key` is its `seq`)."""

    key: Ints
    ts: Ints
    flags: Bytes
    values: Floats

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, rows: slice | Ints | NDArray[np.bool_]) -> Self:
        return type(self)(self.key[rows], self.ts[rows], self.flags[rows], self.values[rows])

    @classmethod
    def empty(cls, width: int, count: int = 0) -> Self:
        key, ts = np.empty((2, count), dtype=np.int64)
        return cls(key, ts, np.empty(count, dtype=np.uint8), np.empty((count, width)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def columns(self) -> tuple[Ints, Ints, Bytes, Floats]:
        return self.key, self.ts, self.flags, self.values

    def to_bytes(self) -> bytes:
        """Column by column: key and ts (int64), values (float64), flags (uint8)."""
        return b"".join([part.tobytes() for part in (self.key, self.ts, self.values, self.flags)])

    @classmethod
    def from_bytes(cls, data: bytes, width: int) -> Self:
        n, writable = len(data) // (17 + 8 * width), bytearray(data)
        return cls(
            np.frombuffer(writable, np.int64, n),
            np.frombuffer(writable, np.int64, n, 8 * n),
            np.frombuffer(writable, np.uint8, n, (16 + 8 * width) * n),
            np.frombuffer(writable, np.float64, n * width, 16 * n).reshape(n, width),
        )
