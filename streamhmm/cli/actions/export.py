"""`streamhmm export`: the observations that a store holds."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streamhmm.base.topics import check_filter, matches
from streamhmm.engine.engine import Engine
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.formats.frames import nested_frame, time_column, value_column


def observation_frames(engine: Engine, streams: str) -> Iterator[pl.DataFrame]:
    """Each matching stream's history, in time order."""
    chosen = [streams]
    if streams not in engine.streams:
        chosen = sorted(name for name in engine.streams if matches(check_filter(streams), name))
    if not chosen:
        raise ValueError(f"no stored stream matches {streams!r}")
    for stream in map(engine.stream, chosen):
        past, feed = stream.history(), stream.feed
        past = past[np.argsort(past.ts, kind="stable")]
        symbolic = bool((past.values[:, 0] >= SYMBOL_FLOOR).any())
        value = value_column(past.values, feed, symbolic, engine.symbols)
        first = feed.dimensions
        extras = dict(zip(feed.columns[first:], past.values.T[first:], strict=True))
        columns = {
            "stream": stream.name,
            "seq": past.seq,
            "ts": time_column(past.ts),
            "value": value,
        }
        yield nested_frame(extras | columns).select(*(columns | extras))
