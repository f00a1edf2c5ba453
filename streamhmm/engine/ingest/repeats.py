"""Finding readings that repeat or revise one with the same publisher's time."""

from collections import defaultdict

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import (
    BELATED,
    REVISION,
    STAMPED,
    SYMBOL_FLOOR,
    Bytes,
    Observations,
    Past,
)
from streamhmm.engine.state.rows import Rows, grown
from streamhmm.hmm.kernels.compiling import Flags, Ints, kernel

Values = tuple[float, ...]


class Repeats:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._newest = engine, np.empty(0, dtype=np.int64)

    def drop(self, batch: Observations, kept: Flags, joining: dict[int, int]) -> int:
        """Take repeats out of `kept` and count them; flag revisions. `joining` gives new feeds."""
        tables, suspects = self._engine.tables, np.empty(len(batch), dtype=np.bool_)
        self._newest = grown(self._newest, len(tables.streams))
        if not _find_suspects(
            tables.streams, batch.stream, batch.ts, batch.flags, kept, self._newest, suspects
        ):
            return 0
        rows = np.flatnonzero(
            kept & (batch.flags & STAMPED > 0) & np.isin(batch.stream, batch.stream[suspects])
        )
        rows, before = rows[np.argsort(batch.stream[rows], kind="stable")], int(kept.sum())
        for own in np.split(rows, np.flatnonzero(np.diff(batch.stream[rows])) + 1):
            stream = int(batch.stream[own[0]])
            feed = tables.feeds[joining.get(stream, tables.streams["feed"][stream])]
            self._sift(batch, own, batch.ts[own[suspects[own]]], feed, kept)
        return before - int(kept.sum())

    def _sift(self, batch: Observations, rows: Ints, times: Ints, feed: Feed, kept: Flags) -> None:
        """One stream's rows, of which those at some times are in doubt."""
        width, revises = len(feed.modelled), feed.settings.revisions
        past = self._past(batch[rows], times, len(feed.columns))
        held = defaultdict[int, set[Values]](set)
        for ts, value in _readings(
            past[np.isin(past.ts, times) & (past.flags & STAMPED > 0)], width
        ):
            _hold(held[ts], value, revises)
        previous, expected = _readings(past[-1:], width), 0  # the last that was kept
        places = np.flatnonzero(np.isin(batch.ts[rows], times))
        for place, (ts, value) in zip(
            places.tolist(), _readings(batch[rows[places]], width), strict=True
        ):
            row = rows[place]
            previous, expected = previous if place == expected else [], place + 1
            # Under a clock that is stuck, a change back to an earlier value is news.
            is_change = any(ts == then and value != was for then, was in previous)
            if value in held[ts] and (batch.flags[row] & BELATED or not is_change):
                kept[row] = False
                continue
            batch.flags[row] |= REVISION if revises and held[ts] else 0
            _hold(held[ts], value, revises)
            previous = [(ts, value)]

    def _past(self, own: Observations, times: Ints, width: int) -> Past:
        """Enough of a stream's history to judge those times by."""
        stream = int(own.stream[0])
        if not self._engine.tables.streams[stream]["count"]:
            return Past.empty(width)
        if (own.ts == times[0]).all() and not (own.flags & BELATED).any():
            last = self._engine.past(stream, 1)
            if len(last) and last.ts[0] == times[0] and last.flags[0] & STAMPED:
                return last
        return self._engine.past(stream, since=int(times.min()))


def _hold(held: set[Values], value: Values, revises: bool) -> None:
    if revises:  # only the standing one can be repeated
        held.clear()
    held.add(value)


def _readings(rows: Observations | Past, width: int) -> list[tuple[int, Values]]:
    """Times and values, in which one missing reading equals another."""
    values = np.nan_to_num(rows.values[:, :width], nan=-SYMBOL_FLOOR).tolist()
    return list(zip(rows.ts.tolist(), map(tuple, values), strict=True))


@kernel
def _find_suspects(
    streams: Rows, stream: Ints, ts: Ints, flags: Bytes, kept: Flags, newest: Ints, suspects: Flags
) -> bool:
    """Mark the stamped readings that are no newer than an earlier one of their stream."""
    for i in range(len(stream)):
        if kept[i]:
            newest[stream[i]] = streams[stream[i]].clock if streams[stream[i]].count else NO_TIME
    found = False
    for i in range(len(stream)):
        suspects[i] = kept[i] and flags[i] & STAMPED != 0 and ts[i] <= newest[stream[i]]
        if kept[i]:
            newest[stream[i]] = max(newest[stream[i]], ts[i])
        found |= suspects[i]
    return found
