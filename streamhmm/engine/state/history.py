"""Each stream's past: recent observations in memory, and older ones wherever the archive is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.ingest.observations import LATE, Bytes, Past
from streamhmm.engine.results import Results
from streamhmm.engine.state.notes import Note, flagged
from streamhmm.engine.state.rows import NEVER, NONE, Rows, grown
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, kernel

ON_TIME = 0.9  # of a window; a few late readings are not worth reading twice as much for

LOGGED = np.dtype(
    [
        ("stream", "i8"),
        ("previous", "i8"),  # the stream's row before this one
        ("seq", "i8"),
        ("ts", "i8"),
        ("start", "i8"),  # of its values
        ("flags", "u1"),
    ]
)


class Archive(Protocol):
    def chunks(self, key: str, columns: Sequence[str], before: int) -> Iterator[Past]:
        """A stream's observations with `seq` below `before`, in pieces from the newest back."""


class _Shelves(NamedTuple):
    rows: Rows
    values: Floats  # each observation's own, end to end
    newest: Ints  # for each stream, 1 + its last row


class Log:
    """Observations in order of arrival, each linked to its stream's previous one."""

    def __init__(self) -> None:
        self.size = 0
        self._used = 0  # of the values
        self._shelves = _Shelves(np.empty(0, LOGGED), np.empty(0), np.empty(0, np.int64))

    def append(self, results: Results, flags: Bytes, feeds: Rows) -> None:
        rows, values, newest = self._shelves
        self._shelves = _Shelves(
            grown(rows, self.size + len(results)),
            grown(values, self._used + results.values.size),
            grown(newest, len(results.names)),
        )
        ends = self.size, self._used
        self._used = _append(self._shelves, ends, results.rows, flags, results.values, feeds)
        self.size += len(results)

    def tail(self, stream: int, width: int, limit: int, since: int) -> Past:
        return self._past(self._chain(stream, limit, since), width)

    def forget(self, stream: int) -> None:
        if len(rows := self._chain(stream, NEVER, NO_TIME)):
            self._shelves.rows["stream"][rows] = NONE
            self._shelves.newest[stream] = 0

    def by_stream(self, width_of: Callable[[int], int]) -> Iterator[tuple[int, Past]]:
        order = np.argsort(self._shelves.rows["stream"][: self.size], kind="stable")
        streams = self._shelves.rows["stream"][order]
        starts = np.flatnonzero(np.diff(streams, prepend=NONE)).tolist()
        for start, end in pairwise([*starts, self.size]):
            stream = int(streams[start])
            yield stream, self._past(order[start:end], width_of(stream))

    def _past(self, chosen: Ints, width: int) -> Past:
        rows, values, _ = self._shelves
        places = rows["start"][chosen, None] + np.arange(width)
        return Past(rows["seq"][chosen], rows["ts"][chosen], rows["flags"][chosen], values[places])

    def _chain(self, stream: int, limit: int, since: int) -> Ints:
        rows, _, newest = self._shelves
        found = np.empty(min(limit, self.size), dtype=np.int64)
        last = newest[stream] - 1 if stream < len(newest) else NONE
        return found[_walk(rows, last, since, found) :]


class History:
    """The logs that are not yet in the archive, and what the archive has yet to drop."""

    def __init__(self, archive: Archive | None = None) -> None:
        self.archive = archive
        self.logs = [Log()]  # all but the last are on their way to the archive
        self.expired: list[str] = []  # keys

    def tail(self, stream: int, width: int, limit: int, since: int) -> Past:
        """The part of a stream's last `limit` observations that is still in memory."""
        parts: list[Past] = []
        for log in reversed(self.logs):
            parts.insert(0, log.tail(stream, width, limit, since))
            limit -= len(parts[0])
            if _reaches(parts[0], since):
                break
        return Past.joined(parts)

    def forget(self, stream: int, key: str) -> None:
        self.logs[-1].forget(stream)
        self.expired.append(key)


@dataclass(frozen=True)
class Recent:
    """What memory holds of a stream's last observations, and how to find the rest."""

    held: Past
    key: str
    columns: Sequence[str]
    count: int  # of all that the stream has had
    limit: int
    since: int = NO_TIME  # if given, enough to reach back to this time will do
    notes: Sequence[Note] = ()

    def newest(self, archive: Archive | None, count: int) -> Past:
        """See `behind_lates`. What is held must reach as far as that will look, or be all."""
        return behind_lates(
            lambda limit: replace(self, limit=min(limit, self.limit)).whole(archive), count
        )

    def whole(self, archive: Archive | None) -> Past:
        parts, found = [self.held], len(self.held)
        if archive and found < min(self.limit, self.count) and not _reaches(self.held, self.since):
            for chunk in archive.chunks(self.key, self.columns, self.count - found + 1):
                parts.append(chunk)
                found += len(chunk)
                if found >= self.limit or _reaches(chunk, self.since):
                    break
        past = Past.joined(parts[::-1])[max(found - self.limit, 0) :]
        past.flags = flagged(past.flags, past.ts, self.notes)
        return past


def behind_lates(read: Callable[[int], Past], count: int) -> Past:
    """Enough of the last to arrive to hold about `count` of the newest.

    `read` gives that many of the last to arrive, which may all be old, as after an import.
    """
    past = read(limit := count)
    while len(past) == limit and (past.flags & LATE == 0).sum() < ON_TIME * count:
        past = read(limit := 2 * limit)
    return past


def _reaches(past: Past, since: int) -> bool:
    return since != NO_TIME and bool(((past.ts < since) & (past.flags & LATE == 0)).any())


@kernel
def _append(
    log: _Shelves, ends: tuple[int, int], results: Rows, flags: Bytes, values: Floats, feeds: Rows
) -> int:
    """Returns where the log's values now end."""
    first, used = ends
    for i in range(len(results)):
        result, row = results[i], log.rows[first + i]
        row.stream = result.stream
        row.previous = log.newest[result.stream] - 1
        row.seq = result.seq
        row.ts = result.ts
        row.start = used
        row.flags = flags[i] | (LATE if result.late else 0)
        log.newest[result.stream] = first + i + 1
        width = feeds[result.feed].width
        copy(values[i][:width], log.values[used:])
        used += width
    return used


@kernel
def _walk(rows: Rows, last: int, since: int, found: Ints) -> int:
    """Fill `found` from its end with a chain of rows, and return where they begin."""
    place = len(found)
    while last != NONE and place:
        place -= 1
        found[place] = last
        if rows[last].ts < since and not rows[last].flags & LATE:
            break
        last = rows[last].previous
    return place
