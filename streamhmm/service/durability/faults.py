"""Saying what the engine has had to set aside, and keeping it."""

from collections.abc import Callable

from streamhmm.engine.engine import Engine
from streamhmm.engine.entries import Refitted
from streamhmm.service.logs import Throttle, log
from streamhmm.storage.journal import Commit
from streamhmm.storage.store import Store


class Faults:
    """A fault of ours costs one stream its working memory, or one entry its effect."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self.on_each: Callable[[], None] = lambda: None
        self._names = engine.names
        self.count = 0
        self.applying: tuple[int, Commit] | None = None  # with its position in the journal
        self._store = store
        self._log = Throttle(20, 0.1)

    def note(self, stream: str | None, error: Exception) -> None:
        self.count += 1
        self.on_each()
        what = f"Rebuilding {stream} from its history"
        if stream is None and self.applying:
            position, commit = self.applying
            file = self._store.set_aside(position, commit)
            kind = type(commit.entry).__name__.lower()
            what = f"Set aside journal entry {position} ({kind}{self._subject(commit)})"
            what += f", and kept it in {file}" if file else ""
        if self._log.allows():
            log.error("%s, after %r. Please report this", what, error, exc_info=error)

    def _subject(self, commit: Commit) -> str:
        row = commit.entry.stream if isinstance(commit.entry, Refitted) else None
        return f", of {self._names[row]}" if row is not None and row < len(self._names) else ""
