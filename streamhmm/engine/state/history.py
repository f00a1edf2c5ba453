"""Each stream's past: recent observations in memory, and older ones wherever the archive is."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.ingest.observations import LATE, Bytes, Observations
from streamhmm.engine.state.tables import NEVER, NONE, TOO_LATE, Table, grown
from streamhmm.hmm.kernels.compiling import Floats, Ints, copy, kernel


class Archive(Protocol):
    def chunks(self, stream: str, columns: Sequence[str], before: int) -> Iterator[Observations]:
        """A stream's observations with `seq` below `before`, in pieces from the newest back."""


class Log:
    """Observations in order of arrival, each linked to its stream's previous one."""

    def __init__(self, width: int) -> None:
        self.size = 0
        self._rows = Observations.empty(width)
        self._links = np.empty((0, 2), dtype=np.int64)  # a row's stream and previous row
        self._newest = np.empty(0, dtype=np.int64)  # for each stream, 1 + its last row

    @property
    def bytes(self) -> int:
        return self.size * (33 + 8 * int(self._rows.values.shape[1]))

    def append(self, batch: Observations, results: Table, streams: int) -> None:
        if self.size + len(batch) > len(self._links):
            self._links = grown(self._links, self.size + len(batch))
            self._rows = Observations(*(grown(c, len(self._links)) for c in self._rows.columns))
        self._newest = grown(self._newest, streams)
        _append(
            results,
            batch.flags,
            batch.values,
            self.size,
            self._newest,
            self._links,
            *self._rows.columns,
        )
        self.size += len(batch)

    def tail(self, stream: int, limit: int, since: int) -> Observations:
        return self._rows[self._chain(stream, limit, since)]

    def forget(self, stream: int) -> None:
        if len(rows := self._chain(stream, NEVER, NO_TIME)):
            self._links[rows, 0], self._newest[stream] = NONE, 0

    def by_stream(self) -> Iterator[tuple[int, Observations]]:
        order = np.argsort(self._links[: self.size, 0], kind="stable")
        streams, rows = self._links[order, 0], self._rows[order]
        starts = np.flatnonzero(np.diff(streams, prepend=NONE)).tolist()
        for start, end in zip(starts, [*starts[1:], self.size], strict=False):
            yield int(streams[start]), rows[start:end]

    def _chain(self, stream: int, limit: int, since: int) -> Ints:
        found = np.empty(min(limit, self.size), dtype=np.int64)
        row = self._newest[stream] - 1 if stream < len(self._newest) else NONE
        return found[_walk(row, since, self._links, self._rows.ts, self._rows.flags, found) :]


class History:
    def __init__(self, width: int, archive: Archive | None = None) -> None:
        self.archive = archive
        self.logs = [Log(width)]  # all but the last are on their way to the archive

    def recent(self, stream: int, width: int, limit: int, since: int = NO_TIME) -> Observations:
        """The part of a stream's last `limit` observations that is still in memory."""
        parts: list[Observations] = []
        for log in reversed(self.logs):
            parts.insert(0, log.tail(stream, limit, since))
            limit -= len(parts[0])
            if _reaches(parts[0], since):
                break
        past = Observations.joined(parts)
        past.values = np.ascontiguousarray(past.values[:, :width])
        return past


def with_archived(
    recent: Observations,
    archive: Archive | None,
    stream: str,
    columns: Sequence[str],
    count: int,
    limit: int,
    since: int = NO_TIME,
) -> Observations:
    """A stream's last `limit` of `count` observations, or enough to reach back to `since`."""
    parts, found = [recent], len(recent)
    if archive and found < min(limit, count) and not _reaches(recent, since):
        for chunk in archive.chunks(stream, columns, count - found + 1):
            parts.append(chunk)
            found += len(chunk)
            if found >= limit or _reaches(chunk, since):
                break
    return Observations.joined(parts[::-1])[max(found - limit, 0) :]


def _reaches(past: Observations, since: int) -> bool:
    return since != NO_TIME and bool(((past.ts < since) & (past.flags & LATE == 0)).any())


@kernel
def _append(
    results: Table,
    given_flags: Bytes,
    given_values: Floats,
    first: int,
    newest: Ints,
    links: Ints,
    seq: Ints,
    ts: Ints,
    flags: Bytes,
    values: Floats,
) -> None:
    for i in range(len(given_flags)):
        result, row = results[i], first + i
        links[row, 0], links[row, 1] = result.stream, newest[result.stream] - 1
        newest[result.stream] = row + 1
        seq[row], ts[row] = result.seq, result.ts
        flags[row] = given_flags[i] | (LATE if result.status >= TOO_LATE else 0)
        copy(given_values[i], values[row])


@kernel
def _walk(row: int, since: int, links: Ints, ts: Ints, flags: Bytes, found: Ints) -> int:
    """Fill `found` from its end with a chain of rows, and return where they begin."""
    place = len(found)
    while row != NONE and place:
        place -= 1
        found[place] = row
        if ts[row] < since and not flags[row] & LATE:
            break
        row = links[row, 1]
    return place
