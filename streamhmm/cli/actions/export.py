"""`streamhmm export`: the observations that a store holds, and what was published of them."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from streamhmm.base.times import NO_TIME
from streamhmm.base.topics import check_filter, matches
from streamhmm.engine.engine import Engine
from streamhmm.engine.ingest.observations import EXCLUDED, REVISION, SYMBOL_FLOOR
from streamhmm.engine.stream_view import StreamView
from streamhmm.formats.frames import nested_frame, time_column, value_column
from streamhmm.formats.records import SCORES, Record
from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.service.durability.durable_engine import DurableEngine
from streamhmm.service.published.legend import nested
from streamhmm.service.published.outcomes import Outcomes
from streamhmm.service.published.table import Table, Words, picked, places_of
from streamhmm.storage.published import Kind

_NONE_KEPT: dict[Kind, str] = {
    "results": "no results are kept of {}; imported readings have none",
    "forecasts": "no forecasts are kept of {}; they need a model, and `forecast.steps` in the feed",
}


def observation_frames(engine: Engine, streams: str) -> Iterator[pl.DataFrame]:
    """Each matching stream's history, in time order."""
    return (_Export(engine, stream).observations() for stream in _chosen(engine, streams))


def published_frames(durable: DurableEngine, streams: str, kind: Kind) -> Iterator[pl.DataFrame]:
    """Each matching stream's results or forecasts, in the order that they were published."""
    found = False
    for stream in _chosen(durable.engine, streams):
        if table := durable.published(stream.name).read(durable.store.archive, kind):
            found, export = True, _Export(durable.engine, stream)
            yield export.results(table) if kind == "results" else export.forecasts(table)
    if not found:
        raise ValueError(_NONE_KEPT[kind].format(repr(streams)))


def _chosen(engine: Engine, streams: str) -> Iterator[StreamView]:
    chosen = [streams]
    if streams not in engine.streams:
        chosen = sorted(name for name in engine.streams if matches(check_filter(streams), name))
    if not chosen:
        raise ValueError(f"no stored stream matches {streams!r}")
    return map(engine.stream, chosen)


class _Export:
    """One stream's tables."""

    def __init__(self, engine: Engine, stream: StreamView) -> None:
        self._name, self._feed, self._symbols = stream.name, stream.feed, engine.symbols
        self._outcomes = Outcomes.of(stream.history())
        self._symbolic = bool((self._outcomes.arrived.values[:, 0] >= SYMBOL_FLOOR).any())

    def observations(self) -> pl.DataFrame:
        """A revised reading has one row, so that an import cannot revive the old value."""
        past, first = self._outcomes.standing, self._feed.dimensions
        columns = {
            "stream": self._name,
            "seq": past.seq,
            "ts": time_column(past.ts),
            "value": self._values(past.values),
        }
        extras = dict(zip(self._feed.columns[first:], past.values.T[first:], strict=True))
        marks: Record = {
            "revised": past.flags & REVISION > 0,
            "excluded": past.flags & EXCLUDED > 0,
        }
        if marks["revised"].any():
            originals = self._outcomes.originals
            values = originals.values.copy()
            values[originals.seq == past.seq] = float("nan")
            marks["original"] = self._values(values)
        # An input keeps its column, even if it has the name of a mark.
        return nested_frame(marks | extras | columns).select(*(columns | extras | marks))

    def results(self, table: Table) -> pl.DataFrame:
        rows, arrived, before = table.rows, self._outcomes.arrived, table.forecasters()
        columns = {
            "stream": self._name,
            "seq": rows["seq"],
            "issued": time_column(rows["issued"]),
            "ts": time_column(rows["ts"]),
            "value": self._values(picked(arrived.values, places_of(rows["seq"], arrived.seq))),
            "status": _words(table.status),
            "model": _words(table.model),
            "state": _words(table.state),
            **nested({("belief", *name): one for name, one in table.under("belief").items()}),
            **{name: rows[name] for name in SCORES},
            "origin": time_column(picked(rows["ts"], before, NO_TIME)),
            "forecast_issued": time_column(picked(rows["issued"], before, NO_TIME)),
            **nested({("expected", *name): one for name, one in table.expected().items()}),
        }
        return nested_frame(columns | self._happened(self._outcomes.of_readings(rows["seq"])))

    def forecasts(self, table: Table) -> pl.DataFrame:
        rows = table.rows
        columns = {
            "stream": self._name,
            "seq": rows["seq"],
            "issued": time_column(rows["issued"]),
            "origin": time_column(rows["ts"]),
            "target": time_column(rows["target"]),
            "horizon": rows["horizon"],
            "model": _words(table.model),
            **nested(table.numbers),
        }
        places = self._outcomes.of_forecasts(rows, self._feed.settings.hold)
        return nested_frame(columns | self._happened(places))

    def _happened(self, places: Ints) -> Record:
        standing = self._outcomes.standing
        flags = picked(standing.flags, places, 0)
        return {
            "actual": self._values(picked(standing.values, places)),
            "revised": flags & REVISION > 0,
            "excluded": flags & EXCLUDED > 0,
        }

    def _values(self, values: Floats) -> Any:
        return value_column(values, self._feed, self._symbolic, self._symbols)


def _words(words: Words) -> pl.Series:
    return pl.Series(words.tolist(), dtype=pl.String)
