"""state.db: the last checkpoint and each stream's history, which change in one transaction."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.ingest.observations import Observations
from streamhmm.engine.state.state import Catalogue, Snapshot
from streamhmm.storage import database
from streamhmm.storage.database import DamagedStore, named_errors, sealed, transaction, unsealed

SCHEMA = """
CREATE TABLE checkpoint (name TEXT NOT NULL, piece INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE history (stream TEXT NOT NULL, last_seq INTEGER NOT NULL, columns TEXT NOT NULL,
    observations BLOB NOT NULL);
CREATE UNIQUE INDEX history_by_stream ON history (stream, last_seq)
"""
PIECE_BYTES = 1 << 18  # each is copied several times on its way to disk
CHUNK_ROWS = 4096  # history is dropped a chunk at a time
_PARTS = {
    "position",
    "service",
    "catalogue",
    "arena",
    "feeds",
    "streams",
    "latest",
    "latest_values",
}


@dataclass
class Checkpoint:
    position: int  # of the last journal entry that it covers
    engine: Snapshot
    service: bytes  # whatever else the worker must remember


class Archive:
    """A connection for one thread."""

    def __init__(self, path: Path) -> None:
        self.path, self.connection = path, database.connect(path)

    def close(self) -> None:
        self.connection.close()

    def chunks(self, stream: str, columns: Sequence[str], before: int) -> Iterator[Observations]:
        query = """SELECT columns, observations FROM history WHERE stream = ? AND last_seq < ?
            ORDER BY last_seq DESC"""
        wanted = json.dumps(list(columns))
        with named_errors(self.path):
            # A chunk may straddle `before` if a checkpoint landed since the caller looked.
            for stored, blob in self.connection.execute(query, (stream, before + CHUNK_ROWS)):
                names = columns if stored == wanted else json.loads(stored)
                chunk = Observations.from_bytes(unsealed(blob, self.path), len(names))
                if names is not columns:
                    padded = np.column_stack([chunk.values, np.full(len(chunk), np.nan)])
                    chunk.values = padded.take(
                        [names.index(c) if c in names else -1 for c in columns], 1
                    )
                yield chunk if chunk.key[-1] < before else chunk[chunk.key < before]

    def load(self) -> Checkpoint | None:
        pieces: dict[str, list[bytes]] = {}
        with named_errors(self.path):
            for name, data in self.connection.execute(
                "SELECT name, data FROM checkpoint ORDER BY rowid"
            ):
                pieces.setdefault(name, []).append(unsealed(data, self.path))
        if not pieces:
            return None
        parts = {name: b"".join(own) for name, own in pieces.items()}
        if missing := _PARTS - parts.keys():
            raise DamagedStore(self.path, f"the checkpoint lacks {min(missing)}")
        position, service = int(parts.pop("position")), parts.pop("service")
        catalogue = msgspec.msgpack.decode(parts.pop("catalogue"), type=Catalogue)
        arrays = {name: np.load(io.BytesIO(data)) for name, data in parts.items()}
        return Checkpoint(position, (catalogue, arrays), service)

    def save(
        self,
        checkpoint: Checkpoint,
        history: Iterable[tuple[str, Sequence[str], Observations]],
        expired: Sequence[str],
        keep: int,
    ) -> int:
        """Replace the checkpoint and add the history it covers. Returns the checkpoint's size."""
        catalogue, arrays = checkpoint.engine
        parts: dict[str, Sequence[bytes | memoryview]] = {
            "position": [str(checkpoint.position).encode()],
            "service": [checkpoint.service],
            "catalogue": [msgspec.msgpack.encode(catalogue)],
            **{name: _npy_file(array) for name, array in arrays.items()},
        }
        execute = self.connection.execute
        with transaction(self.connection, self.path):
            self.connection.executemany("DELETE FROM history WHERE stream = ?", zip(expired))
            for stream, columns, past in history:
                self._add(stream, columns, past[-keep:], keep)
            execute("DELETE FROM checkpoint")
            for name, part in parts.items():
                for number, piece in enumerate(_pieces(part)):
                    execute("INSERT INTO checkpoint VALUES (?, ?, ?)", (name, number, piece))
        return sum(len(data) for part in parts.values() for data in part)

    def _add(self, stream: str, columns: Sequence[str], past: Observations, keep: int) -> None:
        past.values, names = past.values[:, : len(columns)], json.dumps(list(columns))
        for at in range(0, len(past), CHUNK_ROWS):
            chunk = past[at : at + CHUNK_ROWS]
            row = stream, int(chunk.key[-1]), names, sealed(chunk.to_bytes())
            # Replacing, since a save that reported failure may have landed all the same.
            self.connection.execute("REPLACE INTO history VALUES (?, ?, ?, ?)", row)
        if (oldest := int(past.key[-1]) - keep) > 0:
            query = "DELETE FROM history WHERE stream = ? AND last_seq <= ?"
            self.connection.execute(query, (stream, oldest))


def _npy_file(array: NDArray[Any]) -> tuple[bytes, memoryview]:
    """What `np.save` would write, without a copy of the array."""
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), np.lib.format.header_data_from_array_1_0(array)
    )
    return header.getvalue(), array.reshape(-1).view(np.uint8).data


def _pieces(part: Sequence[bytes | memoryview]) -> Iterator[bytes]:
    for data in part:
        for at in range(0, len(data), PIECE_BYTES):
            yield sealed(bytes(data[at : at + PIECE_BYTES]))
