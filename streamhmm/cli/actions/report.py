"""Running a file through the engine, and gathering what each stream's page shows."""

from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamhmm.cli.actions.analysis import run
from streamhmm.cli.loading import Loaded, note
from streamhmm.cli.outcomes import Outcomes, is_numeric
from streamhmm.engine.alerts.book import Alert
from streamhmm.engine.stream_view import StreamView
from streamhmm.formats.records import Record, timestamp
from streamhmm.formats.scores import coverage, skill
from streamhmm.service.control.listings import incidents, opening_record
from streamhmm.web.diagnostics import diagnose
from streamhmm.web.summaries import stream_summary
from streamhmm.web.views import MOST_OBSERVATIONS, StreamPage

MOST_STREAMS = 500
MOST_IN_ALL = 100_000  # observations, so that the file opens quickly
SHOWN_LEVELS = ("0.05", "0.5", "0.95")  # of the next forecast


def stream_pages(loaded: Loaded, steps: int, history: float) -> list[Record]:
    """Those of the streams that are left out hold only their names."""
    if not len(loaded.batch):
        raise ValueError("there are no rows to report on")
    engine, pieces, forecasts = loaded.engine, [], []
    outcomes = Outcomes(loaded, history) if is_numeric(loaded) else None
    alerts, versions = defaultdict[str, list[Alert]](list), defaultdict[int, list[Record]](list)
    for results, _ in run(loaded, report=bool(outcomes)):
        pieces.append(results.rows)
        if outcomes:
            forecasts.append(outcomes.forecasts(results))
        for alert in results.alerts:
            alerts[alert.stream].append(alert)
        # No model changes within a piece, so each stream's first row tells of any new one.
        for row in results.rows[np.unique(results.rows["stream"], return_index=True)[1]]:
            if model := results.models.get(int(row["model"])):
                _note_version(versions[int(row["stream"])], model.version, row, loaded)
    scored = None
    if outcomes:
        origins = outcomes.origins
        scored = outcomes.table(origins, np.concatenate(forecasts)[origins], horizon=1, feature=0)
    names, rows = engine.names, np.concatenate(pieces)
    held = set(sorted(names, key=lambda name: not alerts.get(name))[:MOST_STREAMS])
    limit = min(MOST_OBSERVATIONS, MOST_IN_ALL // len(held))
    if len(held) < len(names):
        note(f"the report holds {len(held)} of {len(names):,} streams, those with alerts first")
    if np.bincount(loaded.batch.stream).max() > limit:
        note(f"the charts show each stream's last {limit} rows")

    def page(row: int, name: str, results: NDArray[np.void]) -> Record:
        view = StreamPage(engine.stream(name), limit)
        past = view.history()
        own = None if scored is None else scored.filter(stream=row)
        return {
            "stream": name,
            "latest": _latest(engine.stream(name), own),
            "alerts": [opening_record(*one) for one in incidents(alerts[name])][::-1],
            "history": past,
            "states": view.states(),
            "episodes": view.episodes(),
            "forecast": view.forecast(steps),
            "model": view.model(),
            "refits": versions[row][::-1],
            "diagnostics": diagnose(results, past, own),
        }

    return [
        page(row, name, rows[rows["stream"] == row]) if name in held else {"stream": name}
        for row, name in enumerate(names)
    ]


def _latest(stream: StreamView, scored: pl.DataFrame | None) -> Record:
    """With the scores of the rows that `backtest` takes, in place of a worker's recent ones."""
    latest = stream_summary(stream)
    if scored is None:
        return latest
    if forecast := latest["forecast"]:
        quantiles = forecast["quantiles"]
        for own in quantiles.values() if stream.feed.features else [quantiles]:
            for level in own.keys() - SHOWN_LEVELS:
                del own[level]
    scores = scored.select(scored=pl.len(), coverage=coverage(), skill=skill())
    return latest | scores.row(0, named=True)


def _note_version(versions: list[Record], version: str, first: np.void, loaded: Loaded) -> None:
    if not versions or versions[-1]["version"] != version:
        versions.append(
            {
                "at": timestamp(int(first["ts"])),
                "outcome": "given" if loaded.feed.model and not versions else "accepted",
                "version": version,
                "note": f"from observation {first['seq']}",
            }
        )
