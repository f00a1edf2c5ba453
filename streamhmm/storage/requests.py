"""What commands ask of a running worker, left in journal.db for it to find."""

import sqlite3
from pathlib import Path

import msgspec

from streamhmm.storage.database import named_errors, transaction


class Rollback(msgspec.Struct, tag="rollback"):
    name: str
    version: str | None  # None for the one before the current


class Import(msgspec.Struct, tag="import"):
    feed: tuple[str, str | None, tuple[str, ...]]  # its topic, name and columns
    names: list[str]
    observations: bytes  # each keyed by a position in `names`
    symbols: dict[float, str]


Request = Rollback | Import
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
