"""state.db: the last checkpoint, history and what was published, which change together."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.state.durable import LAYOUT, Durable, WorkingMemory
from streamhmm.storage import database, format_1, published
from streamhmm.storage.database import DamagedStore, named_errors, sealed, transaction, unsealed
from streamhmm.storage.published import Additions, Chunk, Kind

SCHEMA = """
CREATE TABLE checkpoint (name TEXT NOT NULL, piece INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE history (stream TEXT NOT NULL, last_seq INTEGER NOT NULL, columns TEXT NOT NULL,
    observations BLOB NOT NULL);
CREATE UNIQUE INDEX history_by_stream ON history (stream, last_seq)
"""
PIECE_BYTES = 1 << 18  # each is copied several times on its way to disk
CHUNK_ROWS = 4096  # history is dropped a chunk at a time
Parts = dict[str, Sequence[bytes | memoryview]]
Stored = TypeVar("Stored", Durable, WorkingMemory)


@dataclass
class Checkpoint:
    position: int  # of the last journal entry that it covers
    durable: Durable
    working: WorkingMemory | None
    service: bytes  # whatever else the worker must remember
    format: int = database.FORMAT  # in which it was read, as were the journal's later entries


class Archive:
    """A connection for one thread."""

    def __init__(self, path: Path) -> None:
        self.path, self.connection = path, database.connect(path)

    def close(self) -> None:
        self.connection.close()

    def chunks(self, key: str, columns: Sequence[str], before: int) -> Iterator[Past]:
        query = """SELECT columns, observations FROM history WHERE stream = ? AND last_seq < ?
            ORDER BY last_seq DESC"""
        wanted = json.dumps(list(columns))
        with named_errors(self.path):
            # A chunk may straddle `before` if a checkpoint landed since the caller looked.
            for stored, blob in self.connection.execute(query, (key, before + CHUNK_ROWS)):
                names = columns if stored == wanted else json.loads(stored)
                chunk = Past.from_bytes(unsealed(blob, self.path), len(names))
                if names is not columns:
                    padded = np.column_stack([chunk.values, np.full(len(chunk), np.nan)])
                    chunk.values = padded.take(
                        [names.index(c) if c in names else -1 for c in columns], 1
                    )
                yield chunk if chunk.seq[-1] < before else chunk[chunk.seq < before]

    def published(self, key: str, kind: Kind, first: int, last: int) -> Iterator[Chunk]:
        return published.read(self.connection, self.path, key, kind, first, last)

    def load(self) -> Checkpoint | None:
        pieces: dict[str, list[bytes]] = {}
        with transaction(self.connection, self.path, "DEFERRED"):
            found = database.format_of(self.connection)
            query = "SELECT name, data FROM checkpoint ORDER BY rowid"
            for name, data in self.connection.execute(query):
                pieces.setdefault(name, []).append(unsealed(data, self.path))
        if not pieces:
            return None
        parts = {name: b"".join(own) for name, own in pieces.items()}
        try:
            position, service = int(parts["position"]), parts["service"]
            if found == 1:
                return Checkpoint(position, format_1.durable(parts), None, service, found)
            durable = _decoded(Durable, "durable", parts)
            cached = parts["layout"].decode() == LAYOUT
            working = _decoded(WorkingMemory, "working", parts) if cached else None
        except (KeyError, ValueError) as error:  # a piece's name has no checksum
            raise DamagedStore(self.path, f"the checkpoint is incomplete: {error!r:.100}") from None
        return Checkpoint(position, durable, working, service)

    def save(
        self,
        checkpoint: Checkpoint,
        history: Iterable[tuple[str, Sequence[str], Past]],
        expired: Sequence[str],
        keep: int,
        additions: Iterable[Additions],
    ) -> int:
        """Replace the checkpoint and add the past that it covers. Returns the checkpoint's size."""
        parts: Parts = {
            "position": [str(checkpoint.position).encode()],
            "service": [checkpoint.service],
            "layout": [LAYOUT.encode() if checkpoint.working else b"none"],
            **_encoded("durable", checkpoint.durable),
            **(_encoded("working", checkpoint.working) if checkpoint.working else {}),
        }
        execute = self.connection.execute
        with transaction(self.connection, self.path):
            self.connection.executemany("DELETE FROM history WHERE stream = ?", zip(expired))
            for stream, columns, past in history:
                self._add(stream, columns, past[-keep:], keep)
            published.save(self.connection, additions, expired)
            database.mark_current(self.connection)
            execute("DELETE FROM checkpoint")
            for name, part in parts.items():
                for number, piece in enumerate(_pieces(part)):
                    execute("INSERT INTO checkpoint VALUES (?, ?, ?)", (name, number, piece))
        return sum(len(data) for part in parts.values() for data in part)

    def _add(self, stream: str, columns: Sequence[str], past: Past, keep: int) -> None:
        names = json.dumps(list(columns))
        for at in range(0, len(past), CHUNK_ROWS):
            chunk = past[at : at + CHUNK_ROWS]
            row = stream, int(chunk.seq[-1]), names, sealed(chunk.to_bytes())
            # Replacing, since a save that reported failure may have landed all the same.
            self.connection.execute("REPLACE INTO history VALUES (?, ?, ?, ?)", row)
        if (oldest := int(past.seq[-1]) - keep) > 0:
            query = "DELETE FROM history WHERE stream = ? AND last_seq <= ?"
            self.connection.execute(query, (stream, oldest))


def _encoded(name: str, stored: Durable | WorkingMemory) -> Parts:
    """Each column is a part of its own, and the rest is one more, which lists them."""
    rest = msgspec.structs.asdict(stored) | {"columns": list(stored.columns)}
    columns = {f"{name}/{key}": _npy_file(column) for key, column in stored.columns.items()}
    return {name: [msgspec.msgpack.encode(rest)], **columns}


def _decoded(kind: type[Stored], name: str, parts: Mapping[str, bytes]) -> Stored:
    rest = msgspec.msgpack.decode(parts[name])
    columns = {key: np.load(io.BytesIO(parts[f"{name}/{key}"])) for key in rest.pop("columns")}
    return msgspec.structs.replace(msgspec.convert(rest, kind), columns=columns)


def _npy_file(array: NDArray[Any]) -> tuple[bytes, memoryview]:
    """What `np.save` would write, without a copy of a contiguous array."""
    array = np.ascontiguousarray(array)
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), np.lib.format.header_data_from_array_1_0(array)
    )
    return header.getvalue(), array.reshape(-1).view(np.uint8).data


def _pieces(part: Sequence[bytes | memoryview]) -> Iterator[bytes]:
    for data in part:
        for at in range(0, len(data), PIECE_BYTES):
            yield sealed(bytes(data[at : at + PIECE_BYTES]))
