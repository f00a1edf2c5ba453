"""What can be asked of a worker. A command leaves it in journal.db for the worker to find."""

import sqlite3
from pathlib import Path
from typing import Literal

import msgspec

from streamhmm.storage.database import named_errors, transaction


class Asked(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, tag=str.lower):
    origin: str = ""  # who asks, for the log


class Rollback(Asked):
    name: str
    version: str | None  # None for the one before the current


class Import(Asked):
    feed: tuple[str, str | None, tuple[str, ...]]  # its topic, name and columns
    names: list[str]
    observations: bytes  # each keyed by a position in `names`
    symbols: dict[float, str]


class Ack(Asked):
    id: str


class Mark(Asked):
    id: str
    verdict: Literal["normal", "fault"] = msgspec.field(name="as")


class Mute(Asked):
    filter: str
    kinds: tuple[str, ...] = ()
    lasting: str | None = msgspec.field(default=None, name="for")
    start: str | None = msgspec.field(default=None, name="from")
    between: tuple[str, str] | None = None
    days: tuple[str, ...] = ()
    timezone: str | None = None


class Unmute(Asked):
    filter: str


class Exclude(Asked):
    stream: str  # or a filter
    start: str = msgspec.field(name="from")
    end: str = msgspec.field(name="to")
    undo: bool = False


class Reset(Asked):
    stream: str


class Rename(Asked):
    stream: str
    to: str


class Delete(Asked):
    stream: str


Order = Ack | Mark | Mute | Unmute | Exclude | Reset | Rename | Delete  # an operator's
Request = Rollback | Import | Order
_decode = msgspec.msgpack.Decoder(Request).decode


class Mailbox:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path

    def ask(self, request: Request) -> int:
        query = "INSERT INTO requests (request) VALUES (?)"
        with transaction(self._connection, self._path):
            return (
                self._connection.execute(query, (msgspec.msgpack.encode(request),)).lastrowid or 0
            )

    def pending(self) -> list[tuple[int, Request]]:
        query = "SELECT id, request FROM requests WHERE answer IS NULL ORDER BY id"
        with named_errors(self._path):
            return [(number, _decode(blob)) for number, blob in self._connection.execute(query)]

    def answer(self, number: int, text: str, refused: bool = False) -> None:
        query = "UPDATE requests SET request = '', answer = ?, refused = ? WHERE id = ?"
        with transaction(self._connection, self._path):
            self._connection.execute(query, (text, refused, number))

    def reply(self, number: int) -> str | None:
        """The answer, once there is one. A refusal is raised."""
        query = "SELECT answer, refused FROM requests WHERE id = ?"
        with named_errors(self._path):
            text, refused = self._connection.execute(query, (number,)).fetchone()
        if refused:
            raise ValueError(text)
        return None if text is None else str(text)

    def withdraw(self, number: int) -> None:
        with transaction(self._connection, self._path):
            self._connection.execute("DELETE FROM requests WHERE id = ?", (number,))
