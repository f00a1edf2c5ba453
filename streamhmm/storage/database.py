"""Opening the store's SQLite files, and naming what is wrong with one."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

FORMAT = 2
APPLICATION = int.from_bytes(b"sHMM")
_WITHOUT_A_LOG = b"\1\1"  # in the header of a backup, until a worker first runs on it


class StoreError(OSError):
    """A write or read failed, as on a full disk. It may work later."""


class DamagedStore(StoreError):
    def __init__(self, path: Path | str, cause: object, advice: str = "") -> None:
        advice = advice or "restore a backup, or move the data directory away to start afresh"
        super().__init__(f"{path} is damaged ({cause}); {advice}")


def create(path: Path, schema: str) -> None:
    """Under another name until complete, so that a crash cannot leave half a database."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with named_errors(path), closing(sqlite3.connect(draft)) as database:
        marks = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};"
        database.executescript(f"{marks} {schema}; PRAGMA journal_mode = WAL")
    draft.replace(path)


def take_over(path: Path) -> None:
    """Make a database fit for a worker. Call it before connecting: closing a file drops locks."""
    log = path.with_name(f"{path.name}-wal")
    if log.exists() and log.stat().st_size:
        # A worker killed just before its fsync leaves a commit that is visible and yet not safe.
        with log.open("r+b") as file:
            os.fsync(file.fileno())
    with closing(connect(path)) as database, named_errors(path):
        database.execute("PRAGMA journal_mode = WAL")


def refuse_a_stale_log(path: Path) -> None:
    """SQLite would apply any log that it finds, even to a backup copied over the log's database."""
    log = path.with_name(f"{path.name}-wal")
    if not log.exists() or not log.stat().st_size:
        return
    if not path.exists():
        raise DamagedStore(path, f"it is missing, though {log.name} is there")
    with path.open("rb") as file:
        if file.read(20)[18:] == _WITHOUT_A_LOG:
            raise StoreError(f"{log} is left from before {path.name} was restored; delete it")


def connect(path: Path) -> sqlite3.Connection:
    if not path.is_file() or not path.stat().st_size:
        raise DamagedStore(path, "it is missing or empty")
    with named_errors(path):
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=5)
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise DamagedStore(path, "streamhmm did not write it")
        if (found := format_of(database)) > FORMAT:
            raise StoreError(
                f"{path} has format {found}, and this streamhmm reads up to {FORMAT}; upgrade it"
            )
        database.execute("PRAGMA synchronous = FULL")
        database.execute(
            "PRAGMA fullfsync = ON"
        )  # on macOS, a plain fsync stops at the drive's cache
        database.execute("PRAGMA journal_size_limit = 16777216")
    return database


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def mark_current(database: sqlite3.Connection) -> None:
    """Within the transaction that first writes this format, so that older versions refuse it."""
    if format_of(database) < FORMAT:
        database.execute(f"PRAGMA user_version = {FORMAT}")


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR:
            raise DamagedStore(path, error) from None  # such as a table that is not there
        raise StoreError(f"{path}: {error}") from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise DamagedStore(path, error) from None


@contextmanager
def transaction(
    database: sqlite3.Connection, path: Path, kind: str = "IMMEDIATE"
) -> Iterator[None]:
    with named_errors(path):
        database.execute(f"BEGIN {kind}")
        try:
            yield
            database.execute("COMMIT")
        finally:
            if database.in_transaction:
                database.execute("ROLLBACK")


def sealed(data: bytes) -> bytes:
    """With a checksum, since SQLite does not notice a changed byte inside a value."""
    return data + zlib.crc32(data).to_bytes(4)


def unsealed(blob: bytes, path: Path) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(data := blob[:-4]).to_bytes(4) != blob[-4:]:
        raise DamagedStore(path, "a checksum does not match")
    return data
