"""Finding readings that repeat or revise one with the same publisher's time."""

from collections import defaultdict

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.ingest.observations import (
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
            stream, times = int(batch.stream[own[0]]), batch.ts[own[suspects[own]]]
            own = own[np.isin(batch.ts[own], times)]
            feed = tables.feeds[joining.get(stream, tables.streams["feed"][stream])]
            width, revises = len(feed.modelled), feed.settings.revisions
            held = self._held(stream, times, width, revises)
            for row, (ts, value) in zip(own.tolist(), _readings(batch[own], width), strict=True):
                if value in held[ts]:
                    kept[row] = False
                    continue
                batch.flags[row] |= REVISION if revises and held[ts] else 0
                _hold(held[ts], value, revises)
        return before - int(kept.sum())

    def _held(self, stream: int, times: Ints, width: int, revises: bool) -> dict[int, set[Values]]:
        held, row = defaultdict[int, set[Values]](set), self._engine.tables.streams[stream]
        if row["count"]:
            past = self._engine.past(stream, since=int(times.min()))
            for ts, value in _readings(
                past[np.isin(past.ts, times) & (past.flags & STAMPED > 0)], width
            ):
                _hold(held[ts], value, revises)
        return held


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
