"""Observations on their way into the engine, and a stream's past."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamhmm.hmm.kernels.compiling import Flags, Floats, Ints

STAMPED = 1  # flag: the time is the publisher's own, not the time of arrival
LATE = 2  # flag, in history: it arrived after a newer one
REVISION = 4  # flag: it replaces an earlier reading of the same time
BELATED = 8  # flag: it was imported or sent again, so being old says nothing about any clock
EXCLUDED = 16  # flag: it is in a period that counts as missing
FAULT = 32  # flag: it is part of a fault, so it is followed and never learned
Bytes = NDArray[np.uint8]

# A symbol travels in the same float column as numbers, as a hash beyond their range.
SYMBOL_FLOOR = 2.0**400


@lru_cache(4096)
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


class Gathering(Struct):
    """For each feature of a joined stream, its last reading."""

    times: list[int]  # NO_TIME if it has had none
    values: list[float]
    waiting: list[bool]  # it is in no vector yet
    stamped: bool = False  # the times are the publishers' own


@dataclass
class Readings:
    """What a batch of messages or a file held, with its streams still known by name."""

    names: Sequence[str]  # of streams; one may be listed many times
    feeds: Sequence[int]  # for each name, its feed's position
    source: Ints  # for each row, a position in `names`
    ts: Ints  # NO_TIME where the publisher gave none
    values: Floats  # a row has its feed's columns, padded to the widest here; NaN is missing
    symbols: dict[float, str] = field(default_factory=dict)
    gatherings: dict[str, Gathering] = field(default_factory=dict)  # what joins now hold back


class _Columns:
    """A table of observations, by column. Each kind of table has its own first one."""

    ts: Ints
    flags: Bytes
    values: Floats

    @property
    def columns(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())

    def __len__(self) -> int:
        return len(self.ts)

    def __getitem__(self, rows: slice | Ints | Flags) -> Self:
        return type(self)(*(column[rows] for column in self.columns))

    @classmethod
    def empty(cls, width: int, count: int = 0) -> Self:
        first, ts = np.zeros((2, count), dtype=np.int64)
        columns: tuple[Any, ...] = first, ts, np.zeros(count, np.uint8), np.empty((count, width))
        return cls(*columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))

    def to_bytes(self) -> bytes:
        """Column by column: the first and ts (int64), values (float64), flags (uint8)."""
        first, ts, flags, values = self.columns
        return b"".join([column.tobytes() for column in (first, ts, values, flags)])

    @classmethod
    def from_bytes(cls, data: bytes, width: int) -> Self:
        n, writable = len(data) // (17 + 8 * width), bytearray(data)
        columns: tuple[Any, ...] = (
            np.frombuffer(writable, np.int64, n),
            np.frombuffer(writable, np.int64, n, 8 * n),
            np.frombuffer(writable, np.uint8, n, (16 + 8 * width) * n),
            np.frombuffer(writable, np.float64, n * width, 16 * n).reshape(n, width),
        )
        return cls(*columns)


@dataclass
class Observations(_Columns):
    """A batch, of any streams. Each row is padded to the widest of their feeds."""

    stream: Ints  # its row in the engine
    ts: Ints
    flags: Bytes
    values: Floats


@dataclass
class Past(_Columns):
    """Some of one stream's history, with its feed's columns."""

    seq: Ints
    ts: Ints
    flags: Bytes
    values: Floats

    def without(self, flags: int) -> "Past":
        """With the readings missing that have any of those flags."""
        hidden = (self.flags & flags > 0)[:, None]
        return replace(self, values=np.where(hidden, np.nan, self.values))
