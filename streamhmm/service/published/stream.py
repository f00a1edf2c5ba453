"""Reading back what was published of one stream."""

from collections.abc import Callable
from dataclasses import dataclass

from streamhmm.engine.state.history import Recent
from streamhmm.engine.state.rows import NEVER
from streamhmm.service.published.table import Table
from streamhmm.storage.archive import Archive
from streamhmm.storage.published import Chunk, Kind


@dataclass(frozen=True)
class PublishedStream:
    """As it stood at one moment, for any thread to take its time over."""

    key: str | None  # in the archive, if that has any of it
    history: Recent  # with what came before any reset, which the stream's model does not read
    unsaved: list[tuple[Kind, Callable[[], list[Chunk]]]]

    def read(self, archive: Archive, kind: Kind, first: int = 0, last: int = NEVER) -> Table:
        """The rows whose `seq` is from `first` to `last`, in that order."""
        last = min(last, self.history.count)
        held = [chunk for own, chunks in self.unsaved if own == kind for chunk in chunks()]
        # A checkpoint may have landed since, so that the archive has the held ones too.
        saved_to = min(last, Table.first_seq(kind, held[0]) - 1) if held else last
        saved = archive.published(self.key, kind, first, saved_to) if self.key else ()
        parts = [(chunk, saved_to) for chunk in saved] + [(chunk, last) for chunk in held]
        return Table.joined(kind, parts, first)
