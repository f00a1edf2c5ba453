"""journal.db: what has happened since the last checkpoint, and the models that have run."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamhmm.engine.entries import Entry
from streamhmm.storage import database
from streamhmm.storage.database import DamagedStore, named_errors, sealed, transaction, unsealed
from streamhmm.storage.duties import Action, Duty

SCHEMA = """
CREATE TABLE journal (position INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE refits (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, at INTEGER NOT NULL,
    outcome TEXT NOT NULL, note TEXT NOT NULL, version TEXT, document BLOB);
CREATE INDEX refits_by_owner ON refits (owner, id);
CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, request BLOB NOT NULL,
    answer TEXT, refused INTEGER);
CREATE TABLE identity (worker TEXT NOT NULL, path TEXT NOT NULL, inode TEXT NOT NULL)
"""
KEPT_REFITS = 20  # for each owner, of those that changed the model and again of the rest


class Receipts(msgspec.Struct, omit_defaults=True):
    """What a batch of deliveries leaves behind, so that they are recognised if they come again."""

    packets: list[int] = []
    payloads: dict[str, int] = {}  # a checksum of each topic's last
    replayed: dict[str, int] = {}  # and of its retained one
    new_session: bool = False
    settled: bool = False  # the broker has read our acknowledgement of packet id 1
    sequence: int = 0  # of the last delivery, where the broker keeps a log
    origin: tuple[str, int] = ("", 0)  # likewise, in a log that feeds that one
    reuses_ids: bool = False  # so no earlier receipt counts
    # Only in a checkpoint:
    unheard: list[str] = []


class Commit(msgspec.Struct, omit_defaults=True):
    """One row of the journal."""

    now: int
    entry: Entry | None = None
    receipts: Receipts | None = None
    published: int = 0  # the position up to which the broker is known to have every output
    duty: Duty | None = None
    action: Action | None = None  # that asked for it


class Refit(NamedTuple):
    owner: str  # a stream, or a feed with a shared model
    at: int
    outcome: str
    note: str
    version: str | None = None
    document: bytes | None = None


encode_commit = msgspec.msgpack.Encoder().encode
decode_commit: Callable[[bytes], Commit] = msgspec.msgpack.Decoder(Commit).decode


class Journal:
    """A connection for one thread."""

    def __init__(self, path: Path) -> None:
        self.path, self.connection = path, database.connect(path)

    def close(self) -> None:
        self.connection.close()

    def append(
        self, position: int, commit: Commit, refit: Refit | None = None, forget: Sequence[str] = ()
    ) -> int:
        """Returns the commit's size once it is safely on disk. `forget` drops owners' refits."""
        blob = sealed(encode_commit(commit))
        with transaction(self.connection, self.path):
            # Replacing, since a commit that reported failure may have landed all the same.
            self.connection.execute("REPLACE INTO journal VALUES (?, ?)", (position, blob))
            if forget:
                self.connection.executemany("DELETE FROM refits WHERE owner = ?", zip(forget))
            if refit:
                self._note(refit)
        return len(blob)

    def read(self) -> list[tuple[int, bytes]]:
        with named_errors(self.path):
            # A damaged page can hide the last entries, which no checksum would show.
            [verdict] = self.connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise DamagedStore(self.path, verdict.splitlines()[-1])
            return self.connection.execute("SELECT * FROM journal ORDER BY position").fetchall()

    def commits(
        self,
        rows: list[tuple[int, bytes]],
        after: int,
        decode: Callable[[bytes], Commit] = decode_commit,
    ) -> Iterator[tuple[int, Commit]]:
        for expected, (position, blob) in enumerate((r for r in rows if r[0] > after), after + 1):
            if position != expected:
                raise DamagedStore(self.path, f"neither it nor state.db has entry {expected}")
            yield position, decode(unsealed(blob, self.path))

    def trim(self, through: int, most: int) -> bool:
        """Drop some entries that a checkpoint covers, and say whether any are left.

        The last one stays, to give away an older checkpoint put in this one's place.
        """
        oldest = "SELECT position FROM journal WHERE position < ? ORDER BY position LIMIT ?"
        with transaction(self.connection, self.path):
            query = f"DELETE FROM journal WHERE position IN ({oldest})"
            return self.connection.execute(query, (through, most)).rowcount == most

    def mark_current(self) -> None:
        with transaction(self.connection, self.path):
            database.mark_current(self.connection)

    def note(self, refit: Refit) -> None:
        with transaction(self.connection, self.path):
            self._note(refit)

    def refits(self, owner: str | None = None) -> list[Refit]:
        """Oldest first."""
        where, given = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
        with named_errors(self.path):
            query = f"SELECT {', '.join(Refit._fields)} FROM refits {where} ORDER BY id"
            return [Refit(*row) for row in self.connection.execute(query, given)]

    def worker_id(self) -> str:
        """It survives a move, or a restore in place; a copy elsewhere gets its own."""
        path, inode = str(self.path.resolve()), str(self.path.stat().st_ino)
        with transaction(self.connection, self.path):
            row = self.connection.execute("SELECT * FROM identity").fetchone()
            same = row and (row[1] == path or row[2] == inode)
            worker: str = row[0] if same else f"streamhmm-{secrets.token_hex(6)}"
            if row != (worker, path, inode):
                self.connection.execute("DELETE FROM identity")
                self.connection.execute(
                    "INSERT INTO identity VALUES (?, ?, ?)", (worker, path, inode)
                )
        return worker

    def _note(self, refit: Refit) -> None:
        self.connection.execute("INSERT INTO refits VALUES (NULL, ?, ?, ?, ?, ?, ?)", refit)
        self.connection.execute(
            """DELETE FROM refits WHERE id IN (
                SELECT id FROM refits
                WHERE owner = ? AND (version IS NULL) = ? AND outcome != 'given'
                ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (refit.owner, refit.version is None, KEPT_REFITS),
        )
