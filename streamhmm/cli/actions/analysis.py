"""The rows that the file commands print."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from streamhmm.cli.loading import Loaded, note
from streamhmm.cli.output import Output, progress_bar
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.forecast.coming import split_off_the_future
from streamhmm.engine.learning.schedule import FIRST_FIT
from streamhmm.engine.offline import CHUNK, run_through
from streamhmm.engine.results import Results
from streamhmm.formats.frames import nested_frame, result_frame, time_column, value_column
from streamhmm.formats.records import Record, alert_record, outlook_records, result_records
from streamhmm.hmm.inference.forward import forward
from streamhmm.hmm.kernels.compiling import Ints
from streamhmm.hmm.model import HMM
from streamhmm.hmm.series import Series

RECORDS_IN_CACHE = 1024


def run(loaded: Loaded, report: bool = True, chunk: int = CHUNK) -> Iterator[tuple[Results, Ints]]:
    """Each piece of the results, with its rows in the file."""
    done = 0
    with progress_bar() as bar:
        task = bar.add_task("Filtering", total=len(loaded.batch))
        for results in run_through(loaded.engine, loaded.batch, report, chunk=chunk):
            yield results, loaded.row[done : done + len(results)]
            done += len(results)
            bar.update(task, completed=done)


def filtered(loaded: Loaded, output: Output) -> None:
    def numbered(results: Results, rows: Ints) -> list[Record]:
        records = zip(rows.tolist(), result_records(results), strict=True)
        return [{"row": row, **record} for row, record in records]

    feed = loaded.feed
    alike = feed.model and not (feed.settings.refit or feed.looks_ahead)  # in shape
    if output.is_json and not alike:
        output.records(numbered(*piece) for piece in run(loaded, chunk=RECORDS_IN_CACHE))
    else:
        output.frames(
            result_frame(r).insert_column(0, pl.Series("row", rows)) for r, rows in run(loaded)
        )


def alerted(loaded: Loaded, output: Output) -> None:
    alerts = [alert for results, _ in run(loaded, report=False) for alert in results.alerts]
    records = [alert_record(alert) for alert in alerts]
    if output.is_json:
        output.records([records])
    else:
        output.frames([pl.DataFrame(records, Alert.__struct_fields__, infer_schema_length=None)])


def smoothed(loaded: Loaded) -> pl.DataFrame:
    model, series, places = _sequences(loaded)
    beliefs = model.smooth(series)[places]
    belief = pl.DataFrame(dict(zip(model.states, beliefs.T, strict=True))).to_struct()
    return _with_states(loaded, model, beliefs.argmax(axis=1)).with_columns(belief=belief)


def decoded(loaded: Loaded) -> pl.DataFrame:
    model, series, places = _sequences(loaded)
    return _with_states(loaded, model, model.decode(series)[places])


def scored(loaded: Loaded) -> pl.DataFrame:
    """A stream with an impossible observation has no finite likelihood, so it is null."""
    model, series, places = _sequences(loaded)
    steps = np.empty(len(series))
    forward(model.by_phase, model.emission.prepare(series), series.links, steps=steps)
    streams, steps = loaded.batch.stream, steps[places]
    totals = np.bincount(streams, steps)
    return pl.DataFrame(
        {
            "stream": loaded.engine.names,
            "observations": np.bincount(streams),
            "impossible": np.bincount(streams, steps == -np.inf).astype(np.int64),
            "log_likelihood": np.where(np.isfinite(totals), totals, np.nan),
        },
        nan_to_null=True,
    )


def forecasts(loaded: Loaded, steps: int) -> list[Record]:
    is_past, coming = split_off_the_future(loaded.batch, loaded.feed)
    for _ in run(replace(loaded, batch=loaded.batch[is_past], row=loaded.row[is_past]), False):
        pass
    records = []
    for row, name in enumerate(loaded.engine.names):
        stream = loaded.engine.stream(name)
        if not (stream.model and (forecaster := stream.forecaster())):
            note(f"{name} has no forecast: learning needs {FIRST_FIT} readings, or give --model")
            continue
        own = outlook_records(forecaster.outlook(steps, coming.get(row)), loaded.feed, stream.model)
        records += [{"stream": name, **record} for record in own]
    if not records:
        raise ValueError("no stream has enough readings for a forecast")
    return records


def _sequences(loaded: Loaded) -> tuple[HMM, Series, Ints]:
    model = loaded.feed.model
    assert model
    return model, *loaded.series(model.emission.symbol_names)


def _with_states(loaded: Loaded, model: HMM, states: Ints) -> pl.DataFrame:
    batch, engine = loaded.batch, loaded.engine
    value = value_column(
        batch.values, loaded.feed, bool(model.emission.symbol_names), engine.symbols
    )
    columns = {
        "row": loaded.row,
        "stream": pl.Series(engine.names).gather(batch.stream),
        "ts": time_column(batch.ts),
        "value": value,
        "state": pl.Series(model.states).gather(states),
    }
    return nested_frame(columns)
