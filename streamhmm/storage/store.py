"""A data directory: its two databases, and the lock that keeps a second worker out."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from streamhmm.storage import archive, database, journal
from streamhmm.storage.database import StoreError, named_errors
from streamhmm.storage.journal import Commit, encode_commit
from streamhmm.storage.requests import Mailbox

JOURNAL, STATE = "journal.db", "state.db"


class StoreInUse(StoreError):
    pass


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Create a data directory if need be, and keep other workers out."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    held = FileLock(directory / "lock", thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout:
        raise StoreInUse(f"another worker is using the data directory {directory}") from None
    try:
        yield
    finally:
        held.release()


class Store:
    """Opened with `own=True` by the worker, and without by commands that run beside it.

    A process must not open one directory twice at once.
    """

    def __init__(self, directory: Path, own: bool = False) -> None:
        self.directory = directory
        self._own = own
        paths = directory / JOURNAL, directory / STATE
        with ExitStack() as opened:
            if own:
                opened.enter_context(locked(directory))
            elif not any(path.exists() for path in paths):
                raise StoreError(f"{directory} is not a worker's data directory; use --data-dir")
            for path in paths:
                database.refuse_a_stale_log(path)
            if own:
                self._create()
                for path in paths:
                    database.take_over(path)
            self.journal = journal.Journal(directory / JOURNAL)
            opened.callback(self.journal.close)
            self.requests = Mailbox(self.journal.connection, self.journal.path)
            self.archive = archive.Archive(directory / STATE)
            opened.callback(self.archive.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def back_up(self, target: Path) -> None:
        """From any thread.

        The journal first: a checkpoint that lands meanwhile then covers all that it lacks.
        """
        if target.exists() and any(target.iterdir()):
            raise ValueError(f"{target} is not empty")
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in (JOURNAL, STATE):
            draft = (target / name).with_suffix(".new")
            with closing(database.connect(self.directory / name)) as source, named_errors(draft):
                # The copy has no freed pages, and no log: see `refuse_a_stale_log`.
                source.execute("VACUUM INTO ?", (str(draft.absolute()),))
            draft.replace(target / name)

    def set_aside(self, position: int, commit: Commit) -> Path | None:
        """Keep a commit that could not be applied, since a checkpoint will drop it."""
        file = self.directory / "set-aside" / f"{position}.msgpack"
        if self._own:
            with suppress(OSError):
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(encode_commit(commit))
        return file if file.exists() else None

    def in_use(self) -> bool:
        """Whether a worker in another process has the directory."""
        try:
            with locked(self.directory):
                return False
        except StoreInUse:
            return True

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
