"""What was published, as state.db holds it: chunks of one stream's rows under one model."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from streamhmm.storage.database import named_errors, sealed, unsealed

Kind = Literal["results", "forecasts"]
_ISSUE = [("seq", "<i8"), ("ts", "<i8"), ("issued", "<i8")]  # a reading, and the worker's clock
# Stored byte for byte, so a change needs a new format.
ROWS: dict[Kind, np.dtype[np.void]] = {
    "results": np.dtype(
        [
            *_ISSUE,
            ("log_likelihood", "<f8"),
            ("p_value", "<f8"),
            ("anomaly_score", "<f8"),
            ("state", "<i4"),
            ("status", "u1"),
            ("alert", "?"),
            ("late", "?"),
        ]
    ),
    "forecasts": np.dtype([*_ISSUE, ("target", "<i8"), ("horizon", "<i4")]),
}
# Made by the first checkpoint that finds it missing, so older stores need no other migration.
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS published (stream TEXT NOT NULL, kind TEXT NOT NULL,
        last_seq INTEGER NOT NULL, chunk BLOB NOT NULL)""",
    "CREATE UNIQUE INDEX IF NOT EXISTS published_by_stream ON published (stream, kind, last_seq)",
)


class Chunk(msgspec.Struct, array_like=True):
    """It names its own numbers, so it outlives its model and any edit of its feed."""

    legend: bytes  # JSON: the model's version and states, and the place of each number in a row
    rows: bytes
    numbers: bytes  # float64, row after row


class Additions(NamedTuple):
    """What a checkpoint changes of one kind. Each entry begins with a stream's key."""

    kind: Kind
    chunks: Iterable[tuple[str, int, Chunk]]  # with its last `seq`
    outdated: Iterable[tuple[str, int]] | None  # the last `seq` to drop; None drops everything


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Chunk).decode


def save(
    database: sqlite3.Connection, changes: Iterable[Additions], expired: Iterable[str]
) -> None:
    """Within a checkpoint's transaction."""
    for statement in _SCHEMA:
        database.execute(statement)
    database.executemany("DELETE FROM published WHERE stream = ?", zip(expired))
    for kind, chunks, outdated in changes:
        # Replacing, since a save that reported failure may have landed all the same.
        rows = ((key, kind, last, sealed(_encode(chunk))) for key, last, chunk in chunks)
        database.executemany("REPLACE INTO published VALUES (?, ?, ?, ?)", rows)
        if outdated is None:
            database.execute("DELETE FROM published WHERE kind = ?", (kind,))
        else:
            query = "DELETE FROM published WHERE stream = ? AND kind = ? AND last_seq <= ?"
            database.executemany(query, ((key, kind, last) for key, last in outdated))


def read(
    database: sqlite3.Connection, path: Path, key: str, kind: Kind, first: int, last: int
) -> Iterator[Chunk]:
    """In order, those that may hold a `seq` from `first` to `last`."""
    query = """SELECT last_seq, chunk FROM published
        WHERE stream = ? AND kind = ? AND last_seq >= ? ORDER BY last_seq"""
    with named_errors(path):
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'published'").fetchone():
            for reached, blob in database.execute(query, (key, kind, first)):
                yield _decode(unsealed(blob, path))
                if reached >= last:
                    return
