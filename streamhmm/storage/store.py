"""A data directory: its two databases, and the lock that keeps a second worker out."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from streamhmm.storage import archive, database, journal
from streamhmm.storage.database import StoreError, named_errors
from streamhmm.storage.requests import Mailbox

JOURNAL, STATE = "journal.db", "state.db"


class StoreInUse(StoreError):
    pass


class Store:
    """Opened with `own=True` by the worker, and without by commands that run beside it.

    A process must not open one directory twice at once.
    """

    def __init__(self, directory: Path, own: bool = False) -> None:
        self.directory = directory
        paths = directory / JOURNAL, directory / STATE
        with ExitStack() as opened:
            if own:
                opened.callback(self._lock().release)
            elif not any(path.exists() for path in paths):
                raise StoreError(f"{directory} is not a worker's data directory; use --data-dir")
            for path in paths:
                database.refuse_a_stale_log(path)
            if own:
                self._create()
                for path in paths:
                    database.take_over(path)
            self.journal = journal.Journal(directory / JOURNAL)
            opened.callback(self.journal.connection.close)
            self.requests = Mailbox(self.journal.connection, self.journal.path)
            self.archive = archive.Archive(directory / STATE)
            opened.callback(self.archive.connection.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def back_up(self, target: Path) -> None:
        """The journal first: a checkpoint that lands meanwhile then covers all that it lacks."""
        if target.exists() and any(target.iterdir()):
            raise ValueError(f"{target} is not empty")
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in (self.journal, self.archive):
            draft = (target / part.path.name).with_suffix(".new")
            with named_errors(draft), closing(sqlite3.connect(draft)) as copy:
                part.connection.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")  # see `refuse_a_stale_log`
            draft.replace(target / part.path.name)

    def in_use(self) -> bool:
        """Whether a worker in another process has the directory."""
        try:
            self._lock().release()
        except StoreInUse:
            return True
        return False

    def _lock(self) -> BaseFileLock:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self.directory / "lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            cause = f"another worker is using the data directory {self.directory}"
            raise StoreInUse(cause) from None
        return lock

    def _create(self) -> None:
        """Only where there has never been data: a lost file is damage, not a fresh start."""
        state = self.directory / STATE
        if (self.directory / JOURNAL).exists():
            return
        if not state.exists():
            database.create(state, archive.SCHEMA)
        with closing(database.connect(state)) as connection, named_errors(state):
            unused = connection.execute("SELECT 1 FROM checkpoint").fetchone() is None
        if unused:
            database.create(self.directory / JOURNAL, journal.SCHEMA)
