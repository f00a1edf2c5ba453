"""What was said of past readings, as lists: as it was published, or else by a replay."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.stream_view import DetachedStream
from streamhmm.formats.records import Record, timestamp
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.service.published.legend import Legend, Name, named, nested
from streamhmm.service.published.table import Table, picked, places_of

Columns = dict[Name, NDArray[Any]]
_SCORES = ("p_value", "anomaly_score")
_FIELDS = ("model", "state", "belief", "expected", *_SCORES)


def judgements(stream: DetachedStream, past: Past, seq: Ints, results: Table | None) -> Columns:
    """Of the last readings of `past`, whose results are those with these `seq`."""
    published, kept = np.zeros(len(seq), np.bool_), Columns()
    if results:
        # A late reading's result was about the newest one, and says nothing of its own time.
        timely = ~results.rows["late"]
        if stream.model:  # nor does one from before the first model, where a replay can
            timely &= results.model.astype(np.bool_)
        places = places_of(seq, results.rows["seq"][timely])
        published = places >= 0
        kept = {n: picked(c[timely], places, _absent(c)) for n, c in _published(results).items()}
    columns = _replayed(stream, past[:0] if published.all() else past, len(seq))
    for column in columns.values():
        column[published] = _absent(column)
    for name, column in kept.items():
        columns[name] = np.where(published, column, columns.get(name, column))
    return {("published",): published} | columns


def joined(pieces: list[Columns]) -> Columns:
    """End to end. A piece may lack a column, if its models had no such state."""
    names = {name: column for piece in pieces for name, column in piece.items()}
    return {
        name: np.concatenate(
            [
                piece[name] if name in piece else np.full(len(piece["published",]), _absent(like))
                for piece in pieces
            ]
        )
        for name, like in names.items()
    }


def judgement_lists(columns: Columns) -> Record:
    return dict.fromkeys(_FIELDS) | _lists(columns)


def forecast_columns(table: Table) -> Record:
    rows, times = table.rows, {"issued": "issued", "origin": "ts", "target": "target"}
    return {
        "seq": rows["seq"].tolist(),
        **{key: list(map(timestamp, rows[field].tolist())) for key, field in times.items()},
        "horizon": rows["horizon"].tolist(),
        "model": table.model.tolist(),
        **_lists(table.numbers),
    }


def _published(results: Table) -> Columns:
    if not results.numbers:  # there was no model yet
        return {}
    return {
        ("model",): results.model,
        ("state",): results.state,
        **{("belief", *name): column for name, column in results.under("belief").items()},
        **{("expected", *name): column for name, column in results.expected().items()},
        **{(name,): results.rows[name] for name in _SCORES},
    }


def _replayed(stream: DetachedStream, past: Past, count: int) -> Columns:
    """The last `count` under the running model. With no past, its columns are empty of numbers."""
    if not (model := stream.model):
        return {}
    legend = Legend.of("results", stream.feed, model)
    numbers = np.full((count + 1, legend.width), np.nan)  # from the reading before the first
    columns: Columns = {("model",): np.full(count, model.version, object)}
    columns[("state",)] = np.full(count, None)
    columns |= {(name,): np.full(count, np.nan) for name in _SCORES}
    if len(past):
        replay = stream.replay()
        replay.follow(past[: -count - 1])
        rows, reported = replay.follow(past[-count - 1 :], report=True)
        numbers[-len(rows) :], rows = reported, rows[-count:]
        columns[("state",)] = np.array(model.states, object)[rows["state"]]
        columns |= {(name,): rows[name] for name in _SCORES}
    for (part, *name), place in named(legend.places):
        if part == "belief":
            columns["belief", *name] = numbers[1:, place]
        elif name[0] != "belief":  # what was expected is the forecast after the one before
            columns["expected", *name] = numbers[:-1, place]
    return columns


def _absent(column: NDArray[Any]) -> float | None:
    return None if column.dtype == object else np.nan


def _lists(columns: Columns) -> Record:
    return nested({name: column.tolist() for name, column in columns.items()})
